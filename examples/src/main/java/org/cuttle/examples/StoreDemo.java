package org.cuttle.examples;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.zip.CRC32C;
import org.cuttle.Address;
import org.cuttle.DataBuffer;
import org.cuttle.Envelope;
import org.cuttle.Fate;
import org.cuttle.Messenger;
import org.cuttle.Payload;
import org.cuttle.examples.store.StoreClient;
import org.cuttle.examples.store.StoreProtocol;
import org.cuttle.examples.terminal.ProgressBar;

/**
 * The steps that the client of the {@code store} command goes through. It throws as soon as one of
 * its checks fails.
 */
final class StoreDemo {
  private static final int MIB = 1 << 20;
  private static final int OBJECT_BYTES = 4 * MIB;
  private static final long LARGE_ID = -1;
  private static final int RANGED_GETS = 200;

  private interface Step {
    void run() throws IOException, InterruptedException;
  }

  private final StoreNodes nodes;
  private final StoreClient client;
  private final Duration timeout;

  /** Each object, or piece of the large one, is a different part of this. */
  private final DataBuffer noise;

  private final Map<Fate, Integer> retries = new ConcurrentHashMap<>();
  private int objects;

  StoreDemo(Messenger messenger, List<Address> addresses, StoreNodes nodes, Duration timeout)
      throws IOException {
    nodes.start(0, 1, 2);
    this.nodes = nodes;
    this.timeout = timeout;
    this.client =
        new StoreClient(
            messenger,
            addresses,
            timeout,
            failure -> retries.merge(Fate.of(failure), 1, Integer::sum));
    byte[] bytes = new byte[2 * OBJECT_BYTES];
    new SplittableRandom(1).nextBytes(bytes);
    this.noise = messenger.allocate(bytes.length);
    noise.asByteBuffer().put(bytes);
  }

  void run(int writers, int heapBytes) throws IOException, InterruptedException {
    try (noise) {
      int largeMebibytes = heapBytes / MIB * 5 / 4;
      client.upload(
          LARGE_ID,
          largeMebibytes,
          piece -> new Envelope(0).share(noise, startOf(LARGE_ID, piece * MIB), MIB));
      say(
          "streamed an object of %d MiB to all three, through heaps of %d MiB",
          largeMebibytes, heapBytes / MIB);

      put(
          writers,
          () -> {
            nodes.kill(0);
            say("killed node0 under load");
          });
      int few = Math.ceilDiv(writers, 4);
      double withoutOne = put(few, () -> {});
      nodes.start(0);
      client.awaitNodes();
      double withAll = put(few, () -> {});
      say(
          "writes ran at %.0f MiB/s while node0 was dead, and at %.0f MiB/s once it was back",
          withoutOne, withAll);
      list();
      getRanges();
      put(
          few,
          () -> {
            nodes.drain(1, timeout);
            say("drained node1 under load");
          });

      AtomicLong read = new AtomicLong();
      client.download(
          LARGE_ID, (offset, bytes) -> read.set(offset + intactBytes(LARGE_ID, offset, bytes)));
      require(read.get() == (long) largeMebibytes * MIB, "the large object is cut short");
      try (ProgressBar bar = new ProgressBar()) {
        for (int id = 0; id < objects; id++) {
          get(id, 0, OBJECT_BYTES);
          bar.show((id + 1L) * OBJECT_BYTES, (long) objects * OBJECT_BYTES);
        }
      }
      say("passed: all %d acknowledged objects read back whole", objects + 1);
    }
  }

  /**
   * All the writers start at once, and {@code fault} strikes when a quarter of them have been
   * answered. Returns the rate in MiB a second.
   */
  private double put(int writers, Step fault) throws IOException, InterruptedException {
    long start = System.nanoTime();
    retries.clear();
    CountDownLatch quarter = new CountDownLatch(writers / 4);
    AtomicLong done = new AtomicLong();
    try (ProgressBar bar = new ProgressBar();
        ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
      List<Future<?>> puts = new ArrayList<>();
      while (puts.size() < writers) {
        long id = objects++;
        puts.add(
            threads.submit(
                () -> {
                  try {
                    client.put(id, noise, startOf(id, 0), OBJECT_BYTES);
                  } finally {
                    quarter.countDown();
                  }
                  bar.show(done.addAndGet(OBJECT_BYTES), (long) writers * OBJECT_BYTES);
                  return null;
                }));
      }
      quarter.await();
      fault.run();
      for (Future<?> put : puts) {
        put.get();
      }
    } catch (ExecutionException e) {
      throw new IOException(requireNonNull(e.getCause()).getMessage(), e);
    }
    double seconds = (System.nanoTime() - start) / 1e9;
    say(
        "%d writers put 4 MiB each in %.1f s; of the calls that were retried, %d were never sent, %d may have been handled and %d were failed",
        writers,
        seconds,
        retries.getOrDefault(Fate.NEVER_SENT, 0),
        retries.getOrDefault(Fate.UNKNOWN, 0),
        retries.getOrDefault(Fate.ACKNOWLEDGED, 0));
    return writers * (double) OBJECT_BYTES / MIB / seconds;
  }

  private void list() throws IOException, InterruptedException {
    AtomicLong listed = new AtomicLong();
    AtomicLong sound = new AtomicLong();
    try {
      client.list(
          2,
          extent -> {
            CRC32C crc = new CRC32C();
            crc.update(expected(extent.id(), extent.offset(), StoreProtocol.EXTENT_BYTES));
            listed.incrementAndGet();
            sound.addAndGet((int) crc.getValue() == extent.checksum() ? 1 : 0);
          });
    } catch (TimeoutException e) {
      throw new IOException(e.getMessage(), e);
    }
    require(
        listed.get() > 0 && sound.get() == listed.get(),
        "node2 lists " + listed + " extents, of which " + sound + " are sound");
    say("streamed a listing of node2's %,d extents, each with the right checksum", listed.get());
  }

  private void getRanges() throws IOException, InterruptedException {
    SplittableRandom random = new SplittableRandom(2);
    for (int i = 0; i < RANGED_GETS; i++) {
      int offset = random.nextInt(OBJECT_BYTES);
      get(
          random.nextInt(objects),
          offset,
          Math.min(OBJECT_BYTES - offset, 1 + random.nextInt(1 << random.nextInt(19))));
    }
    say("%d ranged gets gave the right bytes", RANGED_GETS);
  }

  private void get(long id, int offset, int length) throws IOException, InterruptedException {
    AtomicLong read = new AtomicLong();
    client.get(id, offset, length, (_, bytes) -> read.set(intactBytes(id, offset, bytes)));
    require(read.get() == length, "object " + id + " is cut short");
  }

  private int intactBytes(long id, long offset, Payload bytes) {
    if (!bytes.asByteBuffer().equals(expected(id, offset, bytes.length()))) {
      // It is unchecked, so that the client does not hide it by asking another node.
      throw new IllegalStateException("Object " + id + " is damaged after byte " + offset);
    }
    return bytes.length();
  }

  private ByteBuffer expected(long id, long offset, int length) {
    return noise.asByteBuffer().slice(startOf(id, offset), length);
  }

  private static int startOf(long id, long offset) {
    return id == LARGE_ID ? (int) (offset / MIB * 257 + offset % MIB) : (int) (id * 251 + offset);
  }

  @SuppressWarnings("AnnotateFormatMethod") // The annotation is not on the class path.
  private static void say(String format, Object... values) {
    System.out.println(String.format(Locale.ROOT, format, values));
  }

  private static void require(boolean holds, String failure) throws IOException {
    if (!holds) {
      throw new IOException(failure);
    }
  }
}
