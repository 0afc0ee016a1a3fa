package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import org.cuttle.internal.call.RequestSet;
import org.cuttle.internal.call.StreamEnd;
import org.cuttle.internal.call.StreamHost;
import org.cuttle.internal.call.StreamRoute;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.Supervisor;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.ReceiveWindow;
import org.cuttle.internal.telemetry.PeerGroup;
import org.cuttle.internal.worker.Signal;
import org.cuttle.internal.worker.Timer;
import org.cuttle.internal.worker.Worker;
import org.jspecify.annotations.Nullable;

/**
 * The peer's requests, as their handlers see them: which have been cancelled, and who must be told.
 * A request has an entry only once its handler has asked to be told, or has accepted its stream.
 * Any thread may call it, except where a method says otherwise.
 */
final class ServedCalls {
  /** About what an idle stream takes on the heap. */
  private static final int STREAM_BYTES = 1024;

  /** A search for overdue calls visits them all, so searches are this far apart for each one. */
  private static final long SEARCH_GRAIN_NANOS = 500;

  private static final class Watched {
    final long deadlineNanos;
    final List<Runnable> listeners = new ArrayList<>(0);
    @Nullable StreamEnd stream;

    /** What the stream's memory counts against. */
    @Nullable ReceiveWindow window;

    Watched(long deadlineNanos) {
      this.deadlineNanos = deadlineNanos;
    }
  }

  private final MessengerContext messenger;
  private final Worker worker;
  private final ConnectionStatus status;
  private final Supervisor supervisor;
  private final StreamHost host;

  /** By number, for the current session. This object's lock guards it and the next two. */
  private final Map<Long, Watched> watched = new LinkedHashMap<>(0);

  private long earliestNanos = Timer.NEVER;
  private @Nullable Signal arm;

  /**
   * The calls that have been answered or given up. It is kept only once a call has been watched,
   * and changed under the lock.
   */
  private volatile @Nullable RequestSet ended;

  private volatile @Nullable RequestSet cancellations;
  private final AtomicLong skipped = new AtomicLong();

  // Only the worker may use these.
  private long unanswered;
  private long nextSearchNanos;
  private @Nullable Timer timer;

  ServedCalls(
      MessengerContext messenger,
      Worker worker,
      ConnectionStatus status,
      Supervisor supervisor,
      StreamHost host) {
    this.messenger = messenger;
    this.worker = worker;
    this.status = status;
    this.supervisor = supervisor;
    this.host = host;
  }

  long nanosLeft(ReplyAddress call) {
    return Math.max(0, call.deadlineNanos() - messenger.clock().nanoTime());
  }

  /** Returns whether an answer would reach nobody. */
  boolean isCancelled(ReplyAddress call) {
    return call.epoch() != status.epoch()
        || !status.takesReplies()
        || wasCancelled(call.epoch(), call.requestId())
        || nanosLeft(call) == 0;
  }

  /**
   * Returns whether a request is to be dropped and not dispatched. On a worker with no queue it has
   * only just arrived.
   */
  boolean skips(MessageDescriptor request, int epoch, boolean hasWaited) {
    boolean skips =
        wasCancelled(epoch, request.requestId)
            || (hasWaited && messenger.clock().nanoTime() >= request.replyDeadlineNanos);
    if (skips && epoch == status.epoch()) {
      skipped.incrementAndGet();
      supervisor.requestReview();
    }
    return skips;
  }

  /** A request's handler is about to start. */
  void onDispatch(MessageDescriptor request) {
    PeerGroup group = status.peerGroup();
    if (group != null) {
      long arrivalNanos = request.replyDeadlineNanos - CallId.nanosOf(request.requestId);
      group.queueTime().record(messenger.clock().nanoTime() - arrivalNanos);
    }
  }

  /**
   * Returns false if too many calls are watched. The listener is then called at once, as for a
   * cancelled call.
   */
  boolean onCancel(ReplyAddress call, Runnable listener) {
    synchronized (this) {
      Watched entry = watch(call);
      if (entry != null) {
        entry.listeners.add(listener);
        return true;
      }
      if (hasEnded(call) && !isCancelled(call)) {
        return true;
      }
    }
    host.callbacks().execute(listener);
    return isCancelled(call);
  }

  /**
   * Returns a call's stream, which has failed if the call has, or null if too many calls are
   * watched.
   */
  synchronized @Nullable StreamEnd accept(
      ReplyAddress call, ReceiveWindow window, StreamRoute route) {
    Watched entry = watch(call);
    if (entry == null) {
      if (isCancelled(call)) {
        return failedStream(nanosLeft(call) == 0 ? timeout() : cancellation());
      }
      return hasEnded(call) ? failedStream(answered()) : null;
    }
    if (entry.stream == null) {
      entry.stream = new StreamEnd(host);
      entry.window = window;
      window.hold(0, STREAM_BYTES);
      entry.stream.accept(route);
    }
    return entry.stream;
  }

  StreamEnd failedStream(Exception cause) {
    StreamEnd stream = new StreamEnd(host);
    stream.discard(cause);
    return stream;
  }

  // The rest is for the worker alone.

  void onArrived() {
    unanswered++;
  }

  /** An answer is in the send queue. */
  void onAnswered(long id) {
    Watched entry = null;
    if (ended == null) {
      countEnded();
    } else {
      entry = end(CallId.numberOf(id));
    }
    if (entry != null && entry.stream != null) {
      endStream(entry, answered());
    }
  }

  /**
   * Returns whether as many calls have ended as have begun. A handler that never answers upsets
   * that, and so may one that answers twice.
   */
  boolean seemsIdle() {
    return unanswered <= skipped.get();
  }

  synchronized @Nullable StreamEnd streamOf(long number) {
    Watched entry = watched.get(number);
    return entry == null ? null : entry.stream;
  }

  void onCancelled(long number) {
    RequestSet all = cancellations;
    if (all == null || all.epoch != status.epoch()) {
      all = new RequestSet(status.epoch());
      cancellations = all;
    }
    all.add(number);
    Watched entry = isWatched(number) ? end(number) : null;
    if (entry != null) {
      cancel(entry, cancellation());
    }
  }

  /** The status must show that already, so that no call of that session is watched afterwards. */
  void onSessionEnded(IOException cause) {
    endAll(Timer.NEVER).forEach(entry -> cancel(entry, cause));
    unanswered = skipped.get();
  }

  private boolean wasCancelled(int epoch, long id) {
    RequestSet all = cancellations;
    return all != null && all.epoch == epoch && all.contains(CallId.numberOf(id));
  }

  private boolean hasEnded(ReplyAddress call) {
    RequestSet all = ended;
    return all != null
        && all.epoch == call.epoch()
        && all.contains(CallId.numberOf(call.requestId()));
  }

  private synchronized boolean isWatched(long number) {
    return watched.containsKey(number);
  }

  private @Nullable Watched watch(ReplyAddress call) {
    if (isCancelled(call) || hasEnded(call)) {
      return null;
    }
    long number = CallId.numberOf(call.requestId());
    Watched entry = watched.get(number);
    if (entry == null && watched.size() < messenger.settings().maxPendingRequests) {
      entry = new Watched(call.deadlineNanos());
      watched.put(number, entry);
      var _ = endedIn(call.epoch());
      if (entry.deadlineNanos < earliestNanos) {
        earliestNanos = entry.deadlineNanos;
        arm = arm != null ? arm : worker.newSignal(() -> supervisor.run(this::setTimer));
        arm.raise();
      }
    }
    return entry;
  }

  private RequestSet endedIn(int epoch) {
    RequestSet all = ended;
    if (all == null || all.epoch != epoch) {
      all = new RequestSet(epoch);
      ended = all;
    }
    return all;
  }

  /** Returns the call's entry, if it had one. */
  private synchronized @Nullable Watched end(long number) {
    RequestSet all = endedIn(status.epoch());
    if (!all.contains(number)) {
      all.add(number);
      countEnded();
    }
    return watched.remove(number);
  }

  private void countEnded() {
    unanswered--;
    if (messenger.workers().isDraining()) {
      supervisor.requestReview();
    }
  }

  /** Ends the watched calls whose deadlines are no later than {@code nanos}. */
  private synchronized List<Watched> endAll(long nanos) {
    List<Watched> due = new ArrayList<>();
    for (long number : List.copyOf(watched.keySet())) {
      if (requireNonNull(watched.get(number)).deadlineNanos <= nanos) {
        // An earlier session's numbers mean nothing in this one.
        due.add(requireNonNull(nanos == Timer.NEVER ? watched.remove(number) : end(number)));
      }
    }
    earliestNanos =
        watched.values().stream().mapToLong(entry -> entry.deadlineNanos).min().orElse(Timer.NEVER);
    nextSearchNanos = worker.nowNanos() + watched.size() * SEARCH_GRAIN_NANOS;
    if (timer != null) {
      setTimer();
    }
    return due;
  }

  /** The caller's CANCEL cannot come while the link is down, so this end keeps the time too. */
  private synchronized void setTimer() {
    timer =
        timer != null
            ? timer
            : supervisor.newTimer(
                () -> endAll(worker.nowNanos()).forEach(entry -> cancel(entry, timeout())));
    timer.fireAt(Math.max(earliestNanos, nextSearchNanos));
  }

  private void cancel(Watched entry, Exception cause) {
    if (entry.stream != null) {
      endStream(entry, cause);
    }
    entry.listeners.forEach(host.callbacks()::execute);
  }

  private static void endStream(Watched entry, Exception cause) {
    requireNonNull(entry.stream).discard(cause);
    requireNonNull(entry.window).letGo(0, STREAM_BYTES, 0);
  }

  private IOException cancellation() {
    return new IOException("The call was cancelled by " + status);
  }

  private IOException answered() {
    return new IOException("The call of " + status + " has been answered");
  }

  private TimeoutException timeout() {
    return new TimeoutException("The call of " + status + " has run out of time");
  }
}
