package org.cuttle;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import org.cuttle.internal.request.GuardedFuture;
import org.cuttle.internal.runtime.Waits;
import org.cuttle.internal.settings.Settings;
import org.jspecify.annotations.Nullable;

/**
 * Waits for the first few replies to a set of requests, as a hedged read, an erasure-coded read or
 * a replicated write does. The quorum owns the replies: it closes the spare ones as they come, and
 * the others when it is closed. One thread at a time may use it.
 *
 * {@snippet :
 * try (Quorum read = Quorum.forRead(1)) {
 *   for (Connection replica : replicas) {
 *     read.add(replica.request(envelope, Duration.ofSeconds(5)));
 *     if (read.await(Duration.ofMillis(20))) {
 *       break;
 *     }
 *   }
 *   System.out.println(read.get().firstEntry().getValue().data().length());
 * }
 * }
 */
public final class Quorum implements AutoCloseable {
  private final int needed;
  private final boolean cancelsTheRest;
  private final List<CompletableFuture<RetainedMessage>> requests = new ArrayList<>();

  /** Guards the fields below, which the threads that complete the requests also change. */
  private final Object lock = new Object();

  private final SortedMap<Integer, RetainedMessage> replies = new TreeMap<>();
  private final List<Throwable> failures = new ArrayList<>();
  private boolean isClosed;

  private Quorum(int needed, boolean cancelsTheRest) {
    this.needed = Settings.checkRange("The size of a quorum", needed, 1, Integer.MAX_VALUE);
    this.cancelsTheRest = cancelsTheRest;
  }

  /**
   * Returns a quorum that needs this many replies, and then cancels the other requests. Once {@link
   * #get} or {@link #close} has returned, no reply is landing in a buffer that you gave for it.
   * That does not hold on a worker, where {@code close} cannot wait for a landing to stop.
   */
  public static Quorum forRead(int needed) {
    return new Quorum(needed, true);
  }

  /**
   * Returns a quorum that needs this many replies, and cancels nothing. The other requests go on
   * until they are answered or time out, even after the quorum has been closed.
   */
  public static Quorum forWrite(int needed) {
    return new Quorum(needed, false);
  }

  /**
   * Adds the future that {@link Connection#request} has returned. Requests are numbered from 0, in
   * the order in which they are added. Do not close the future's reply yourself.
   */
  public void add(CompletableFuture<RetainedMessage> request) {
    int number = requests.size();
    requests.add(request);
    var _ = request.whenComplete((reply, failure) -> onEnded(number, reply, failure));
  }

  /**
   * Waits up to {@code patience} for enough replies, and returns whether they have come. It returns
   * false at once when too few requests are left to supply them, because some have failed or too
   * few have been added. So false always means that it is time to ask another peer.
   *
   * @throws IllegalStateException on a worker, which must not block
   */
  public boolean await(Duration patience) throws InterruptedException {
    return awaitOutcome(Settings.nanos(patience));
  }

  /**
   * Waits for enough replies, and returns them by the numbers of their requests. They are valid
   * until the quorum is closed. The requests' own time-outs bound the wait.
   *
   * @throws IOException as soon as too few requests are left to supply enough replies. Its cause is
   *     the first request's failure, and the later failures are its suppressed exceptions
   * @throws IllegalStateException on a worker, which must not block
   */
  public SortedMap<Integer, RetainedMessage> get() throws IOException, InterruptedException {
    boolean isReached = awaitOutcome(Long.MAX_VALUE);
    SortedMap<Integer, RetainedMessage> kept;
    List<Throwable> causes;
    synchronized (lock) {
      kept = new TreeMap<>(replies);
      causes = List.copyOf(failures);
    }
    cancelIfReading();
    if (!isReached) {
      throw shortfall(causes);
    }
    return Collections.unmodifiableSortedMap(kept);
  }

  /** Closes the replies, and cancels a read's other requests. It may be called more than once. */
  @Override
  public void close() {
    List<RetainedMessage> kept;
    synchronized (lock) {
      isClosed = true;
      kept = List.copyOf(replies.values());
      replies.clear();
    }
    kept.forEach(RetainedMessage::close);
    cancelIfReading();
  }

  private boolean awaitOutcome(long nanos) throws InterruptedException {
    int mayFail = requests.size() - needed;
    BooleanSupplier hasOutcome = () -> replies.size() == needed || failures.size() > mayFail;
    if (isClosed) {
      throw new IllegalStateException("This quorum has been closed");
    }
    GuardedFuture.awaitAsReaderOf(
        requests,
        () -> {
          synchronized (lock) {
            Waits.until(lock, nanos, hasOutcome);
          }
        });
    synchronized (lock) {
      return replies.size() == needed;
    }
  }

  private void onEnded(int number, @Nullable RetainedMessage reply, @Nullable Throwable failure) {
    synchronized (lock) {
      lock.notifyAll();
      if (reply == null) {
        failures.add(failure != null ? failure : new IOException("A request ended with no reply"));
        return;
      }
      if (!isClosed && replies.size() < needed) {
        replies.put(number, reply);
        return;
      }
    }
    reply.close();
  }

  private void cancelIfReading() {
    if (cancelsTheRest) {
      requests.forEach(request -> request.cancel(false));
    }
  }

  private IOException shortfall(List<Throwable> causes) {
    String text =
        "A quorum of %d cannot be reached, because %d of its %d requests have failed"
            .formatted(needed, causes.size(), requests.size());
    if (causes.isEmpty()) {
      return new IOException(text);
    }
    Throwable first = causes.getFirst();
    IOException failure = new IOException(text + ". The first: " + first.getMessage(), first);
    causes.stream().skip(1).forEach(failure::addSuppressed);
    return failure;
  }
}
