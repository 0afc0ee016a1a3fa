package org.cuttle.examples.cache;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.cuttle.BatchFailedException;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.RegionHandle;
import org.cuttle.RetainedMessage;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.fault.Faults;

/**
 * The steps that the client of the {@code cache} command goes through. It throws as soon as one of
 * its checks fails.
 */
public final class CacheDemo implements AutoCloseable {
  private static final int USERS = 4;

  /** Each user has twice as many pages as a batch, so that its batches are scattered. */
  public static final int PAGES = USERS * 2 * CacheUser.BATCH_PAGES;

  private interface Fault {
    void strike() throws IOException, TimeoutException, InterruptedException;
  }

  private final Connection cache;
  private final int pageBytes;
  private final Duration timeout;
  private final List<CacheUser> users;
  private final AtomicInteger rounds = new AtomicInteger();

  public CacheDemo(Connection cache, int pageBytes, Duration timeout) {
    this.cache = cache;
    this.pageBytes = pageBytes;
    this.timeout = timeout;
    this.users =
        IntStream.range(0, USERS)
            .mapToObj(
                i -> new CacheUser(cache, i * PAGES / USERS, PAGES / USERS, pageBytes, timeout))
            .toList();
  }

  /**
   * Each user makes {@code count} rounds of a put and a get before a fault, and as many after it.
   */
  public void run(Faults faults, int count)
      throws IOException, TimeoutException, InterruptedException {
    RegionHandle first = lease();
    String transport = cache.transport().orElse("none");
    require(load(first, count, faults::breakAll) == 0, "a batch was refused");
    require(faults.breaks() > 0, "no link was cut");
    System.out.println("cut the " + transport + " link under load, and every batch went on");

    int refused = load(first, count, () -> ask(CacheServer.REVOKE).close());
    require(refused == USERS, "a batch has used the region after its revocation");
    RegionHandle second = lease();
    System.out.println(
        "revoked the region under load: all "
            + USERS
            + " users were refused, and no byte landed late");

    require(load(second, count, () -> {}) == 0, "the new region was refused");
    long pages = (long) rounds.get() * CacheUser.BATCH_PAGES;
    try (RetainedMessage audit = ask(CacheServer.AUDIT)) {
      require(audit.type() >= pages, "the cache has heard of only " + audit.type() + " pages");
    }
    long direct = cache.messenger().counters().getOrDefault(Counter.BYTES_ONE_SIDED, 0L);
    System.out.printf(
        Locale.ROOT,
        "passed: %,d pages went there and back whole, and %,d of %,d MiB moved with no work at the cache%n",
        pages,
        Math.min(direct, 2 * pages * pageBytes) >> 20,
        (2 * pages * pageBytes) >> 20);
  }

  @Override
  public void close() {
    users.forEach(CacheUser::close);
  }

  /** Runs all the users at once, with a fault in the middle. Returns how many were refused. */
  private int load(RegionHandle region, int count, Fault fault)
      throws IOException, TimeoutException, InterruptedException {
    CountDownLatch halfWay = new CountDownLatch(USERS);
    AtomicBoolean hasStruck = new AtomicBoolean();
    try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
      List<Future<Boolean>> refusals = new ArrayList<>();
      for (CacheUser user : users) {
        refusals.add(threads.submit(() -> isRefused(user, region, count, halfWay, hasStruck)));
      }
      try {
        halfWay.await();
        fault.strike();
      } finally {
        hasStruck.set(true);
      }
      int refused = 0;
      for (Future<Boolean> each : refusals) {
        refused += each.get() ? 1 : 0;
      }
      return refused;
    } catch (ExecutionException e) {
      throw e.getCause() instanceof IOException cause ? cause : new IOException(e.getMessage(), e);
    }
  }

  /**
   * Keeps one user busy until {@code count} rounds after the fault, or until its handle is refused.
   */
  private boolean isRefused(
      CacheUser user,
      RegionHandle region,
      int count,
      CountDownLatch halfWay,
      AtomicBoolean hasStruck)
      throws IOException, InterruptedException {
    int before = 0;
    try {
      for (int after = 0; after < count; after += hasStruck.get() ? 1 : 0) {
        user.storeAndFetch(region);
        rounds.incrementAndGet();
        if (++before == count) {
          halfWay.countDown();
        }
      }
      user.storeAndFetch(region); // This round is sure to have begun after the fault.
      rounds.incrementAndGet();
      return false;
    } catch (BatchFailedException e) {
      if (e.reason() != BatchFailedException.Reason.INVALID_HANDLE) {
        throw e;
      }
      return true;
    } finally {
      if (before < count) {
        halfWay.countDown();
      }
    }
  }

  private RegionHandle lease() throws IOException, TimeoutException, InterruptedException {
    try (RetainedMessage reply = ask(CacheServer.LEASE)) {
      return RegionHandle.of(reply.front().toArray());
    }
  }

  private RetainedMessage ask(int type) throws IOException, TimeoutException, InterruptedException {
    return cache.requestBlocking(new Envelope(type), timeout);
  }

  private static void require(boolean holds, String failure) throws IOException {
    if (!holds) {
      throw new IOException(failure);
    }
  }
}
