package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import org.cuttle.internal.request.GuardedFuture;
import org.cuttle.internal.runtime.Waits;
import org.cuttle.internal.send.PushedBack;
import org.cuttle.internal.send.SenderLine;
import org.cuttle.internal.settings.Settings;
import org.jspecify.annotations.Nullable;

/**
 * Waits for the first few replies to a set of requests, as a hedged read, an erasure-coded read or
 * a replicated write does. It also waits for room in the requests' queues, for all of them at once,
 * so a peer that has stopped holds up no other. The quorum owns the replies: it closes the spare
 * ones as they come, and the others when it is closed. One thread at a time may use it, and that
 * thread must not be a worker.
 *
 * {@snippet :
 * try (Quorum read = Quorum.forRead(1, Duration.ofSeconds(5))) {
 *   for (Connection replica : replicas) {
 *     read.add(timeLeft -> replica.request(envelope, timeLeft));
 *     if (read.await(Duration.ofMillis(20))) {
 *       break;
 *     }
 *   }
 *   System.out.println(read.get().firstEntry().getValue().data().length());
 * }
 * }
 */
public final class Quorum implements AutoCloseable {
  /** How often a write that waits for room looks whether the peer has stopped. */
  private static final long RECHECK_NANOS = 100_000_000;

  private final int needed;
  private final boolean cancelsTheRest;
  private final long startNanos = System.nanoTime();
  private final long timeoutNanos;
  private final List<Request> requests = new ArrayList<>();

  /** Guards the fields below, which the threads that end requests or find room also change. */
  private final Object lock = new Object();

  private final SortedMap<Integer, RetainedMessage> replies = new TreeMap<>();
  private final List<Throwable> failures = new ArrayList<>();
  private final List<Request> mayHaveRoom = new ArrayList<>();
  private boolean isClosed;

  private Quorum(int needed, Duration timeout, boolean cancelsTheRest) {
    this.needed = Settings.checkRange("The size of a quorum", needed, 1, Integer.MAX_VALUE);
    this.timeoutNanos = Settings.nanos(timeout);
    this.cancelsTheRest = cancelsTheRest;
  }

  /**
   * Returns a quorum that needs this many replies within {@code timeout}, and then cancels the
   * other requests, in {@link #get} or {@link #close}. If you gave such a request a buffer for its
   * reply, the cancel waits until Cuttle has stopped writing to that buffer. If a callback is
   * holding the connection's worker up, the cancel stops waiting after 5 s, and the buffer may
   * still be written to.
   */
  public static Quorum forRead(int needed, Duration timeout) {
    return new Quorum(needed, timeout, true);
  }

  /**
   * Returns a quorum that needs this many replies within {@code timeout}, and cancels nothing. The
   * other requests go on until they are answered or time out, even after the quorum has been
   * closed. So that a peer which is merely behind misses nothing, {@link #get} also waits until
   * every request has found room in its queue. It gives up on a request whose peer has taken
   * nothing for a second, and that request is never sent.
   */
  public static Quorum forWrite(int needed, Duration timeout) {
    return new Quorum(needed, timeout, false);
  }

  /**
   * Makes a request now, and adds it to the quorum. Requests are numbered from 0, in the order in
   * which they are added.
   *
   * @param request calls {@link Connection#request} with the time that it is given, and returns
   *     that very future. If the request's queue is full, {@link #await} or {@link #get} calls the
   *     function again when there is room, so it must make the same request each time
   */
  public void add(Function<Duration, CompletableFuture<RetainedMessage>> request) {
    checkOpen();
    Request added = new Request(requests.size(), request);
    added.make();
    requests.add(added);
  }

  /**
   * Waits up to {@code patience} for enough replies, and returns whether they have come. It returns
   * false at once when too few requests are left to supply them, because some have failed or too
   * few have been added. So false always means that it is time to ask another peer.
   *
   * @throws IllegalStateException on a worker, which must not block
   */
  public boolean await(Duration patience) throws InterruptedException {
    awaitOutcome(Settings.nanos(patience));
    return isReached();
  }

  /**
   * Waits for enough replies, and returns them by the numbers of their requests. They are valid
   * until the quorum is closed.
   *
   * @throws IOException as soon as too few requests are left to supply enough replies, as when the
   *     time has run out. Its cause is the last request's failure, and the earlier failures are its
   *     suppressed exceptions
   * @throws IllegalStateException on a worker, which must not block
   */
  public SortedMap<Integer, RetainedMessage> get() throws IOException, InterruptedException {
    awaitOutcome(Long.MAX_VALUE);
    while (!cancelsTheRest && isReached() && requests.stream().anyMatch(Request::expectsRoom)) {
      awaitChange(RECHECK_NANOS, () -> false);
    }
    SortedMap<Integer, RetainedMessage> kept;
    List<Throwable> causes;
    synchronized (lock) {
      kept = new TreeMap<>(replies);
      causes = List.copyOf(failures);
    }
    requests.forEach(Request::end);
    if (kept.size() < needed) {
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
    requests.forEach(Request::end);
  }

  private void awaitOutcome(long patienceNanos) throws InterruptedException {
    checkOpen();
    long start = System.nanoTime();
    do {
      awaitChange(patienceNanos - (System.nanoTime() - start), this::hasOutcome);
    } while (!hasOutcome() && System.nanoTime() - start < patienceNanos);
  }

  /**
   * Waits until {@code isDone} or some queue may have room, and makes the requests that are due.
   */
  private void awaitChange(long mostNanos, BooleanSupplier isDone) throws InterruptedException {
    // A request that has been queued times out by itself, and one that waits for room does not.
    long nanos =
        requests.stream().anyMatch(Request::isInLine)
            ? Math.min(mostNanos, nanosLeft())
            : mostNanos;
    GuardedFuture.awaitAsReaderOf(
        requests.stream().map(each -> requireNonNull(each.future)).toList(),
        () -> {
          synchronized (lock) {
            Waits.until(lock, nanos, () -> isDone.getAsBoolean() || !mayHaveRoom.isEmpty());
          }
        });
    List<Request> due;
    synchronized (lock) {
      due = List.copyOf(nanosLeft() > 0 ? mayHaveRoom : requests);
      mayHaveRoom.clear();
    }
    due.stream().filter(Request::isInLine).forEach(Request::make);
  }

  private boolean isReached() {
    synchronized (lock) {
      return replies.size() == needed;
    }
  }

  private boolean hasOutcome() {
    synchronized (lock) {
      return isReached() || requests.size() - failures.size() < needed;
    }
  }

  private long nanosLeft() {
    return Math.max(0, timeoutNanos - (System.nanoTime() - startNanos));
  }

  private void checkOpen() {
    if (isClosed) {
      throw new IllegalStateException("This quorum has been closed");
    }
  }

  private IOException shortfall(List<Throwable> causes) {
    String text =
        "A quorum of %d cannot be reached, because %d of its %d requests have failed"
            .formatted(needed, causes.size(), requests.size());
    if (causes.isEmpty()) {
      return new IOException(text);
    }
    Throwable last = causes.getLast();
    IOException failure = new IOException(text + ". The last: " + last.getMessage(), last);
    causes.subList(0, causes.size() - 1).forEach(failure::addSuppressed);
    return failure;
  }

  /** One of the quorum's requests, which is either in line for room, under way, or over. */
  private final class Request {
    private final int number;
    private final Function<Duration, CompletableFuture<RetainedMessage>> maker;
    private @Nullable CompletableFuture<RetainedMessage> future;

    /** Its place in the line of its queue, while it waits for room. */
    private SenderLine.@Nullable Sender sender;

    Request(int number, Function<Duration, CompletableFuture<RetainedMessage>> maker) {
      this.number = number;
      this.maker = maker;
    }

    boolean isInLine() {
      return sender != null;
    }

    boolean expectsRoom() {
      return isInLine() && future instanceof PushedBack refused && refused.isQueueMoving();
    }

    void make() {
      long left = nanosLeft();
      future = maker.apply(Duration.ofNanos(left));
      if (future instanceof PushedBack refused && left > 0) {
        sender = sender != null ? sender : refused.newSender(this::onRoom);
        refused.joinLine(sender);
      } else {
        leaveLine();
        var _ = future.whenComplete(this::onEnded);
      }
    }

    /** The quorum no longer needs this request. */
    void end() {
      if (isInLine()) {
        leaveLine();
        onEnded(null, requireNonNull(future).exceptionNow());
      } else if (cancelsTheRest) {
        requireNonNull(future).cancel(false);
      }
    }

    private void leaveLine() {
      if (sender != null) {
        sender.leave();
        sender = null;
      }
    }

    private void onRoom() {
      synchronized (lock) {
        mayHaveRoom.add(this);
        lock.notifyAll();
      }
    }

    private void onEnded(@Nullable RetainedMessage reply, @Nullable Throwable failure) {
      synchronized (lock) {
        lock.notifyAll();
        if (reply == null) {
          failures.add(failure != null ? failure : new IOException("A request gave no reply"));
          return;
        }
        if (!isClosed && replies.size() < needed) {
          replies.put(number, reply);
          return;
        }
      }
      reply.close();
    }
  }
}
