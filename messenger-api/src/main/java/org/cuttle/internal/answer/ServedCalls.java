package org.cuttle.internal.answer;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;
import java.util.function.Supplier;
import org.agrona.collections.Long2ObjectHashMap;
import org.cuttle.FailureKind;
import org.cuttle.internal.answer.ServedCall.State;
import org.cuttle.internal.budget.QueueAccount;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.message.KindMark;
import org.cuttle.internal.runtime.Callbacks;
import org.cuttle.internal.send.BackPressure;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.Session;
import org.cuttle.internal.status.ConnectionPart;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.stream.StreamEnd;
import org.cuttle.internal.stream.StreamHost;
import org.cuttle.internal.stream.Throttles;
import org.cuttle.internal.telemetry.PeerGroup;
import org.cuttle.internal.worker.Timer;
import org.jspecify.annotations.Nullable;

/**
 * The table of the requests that one connection's peer has made and that are still owed an answer.
 * It decides whether each {@link ServedCall} ends by an answer or by a cancel, and then tells the
 * call's stream and its cancel listeners. A request that is dispatched on arrival, and answered
 * within that callback, is never entered in the table of open calls and takes no lock. Any thread
 * may call it, except where a method says otherwise.
 */
public final class ServedCalls extends ConnectionPart {

  /** Stands in {@link #open} for a request that waits for dispatch. */
  private static final ServedCall QUEUED = new ServedCall();

  public final StreamHost host;

  /** The open calls, by {@link #keyOf}. This object's lock guards this field and the next three. */
  private final Long2ObjectHashMap<ServedCall> open = new Long2ObjectHashMap<>();

  /** The open calls that have a listener or a stream, and so must be told of their deadlines. */
  private final Set<ServedCall> watched = new LinkedHashSet<>(0);

  /** How many detached calls are open, and are not being answered. */
  private int detached;

  private volatile long earliestNanos = Timer.NEVER;

  /** Only the worker may use it. */
  private @Nullable EarlyCancels early;

  ServedCalls(ConnectionStatus status) {
    super(status);
    this.host =
        new StreamHost(
            this::runListener,
            worker::post,
            messenger.workers(),
            messenger.settings().inPlaceOfWaiting,
            () -> 2L * status.policy().windowBytes());
  }

  /**
   * A request's handler is about to start. Returns false if the request has waited, and has been
   * cancelled or has expired meanwhile.
   */
  public boolean begin(ServedCall call, boolean hasWaited) {
    if (hasWaited && !takeFromQueue(call)) {
      return false;
    }
    PeerGroup group = status.peerGroup();
    if (group != null) {
      long arrivalNanos = call.deadlineNanos - CallId.nanosOf(call.requestId);
      group.queueTime().record(messenger.clock().nanoTime() - arrivalNanos);
    }
    return true;
  }

  /** The call is about to outlive its handler, or to be seen by another thread. */
  public void makeCrossThread(ServedCall call) {
    call.escaped = true;
    if (!call.isCrossThread) {
      synchronized (this) {
        call.isCrossThread = true;
        if (!call.hasEnded()) {
          open.put(keyOf(call), call);
        }
      }
    }
  }

  /**
   * Lets the call be answered without its message. Returns false if more than maxPendingRequests
   * calls are then detached in this way.
   */
  boolean detach(ServedCall call) {
    makeCrossThread(call);
    cancelIfSessionHasEnded(call);
    synchronized (this) {
      if (call.detached || call.hasEnded()) {
        return true;
      }
      call.detached = true;
      setCounted(call, true);
      return detached <= messenger.settings().maxPendingRequests;
    }
  }

  public long nanosLeft(ServedCall call) {
    return Math.max(0, call.deadlineNanos - messenger.clock().nanoTime());
  }

  /** Returns whether the caller stopped waiting before there was an answer. */
  public boolean isCancelled(ServedCall call) {
    cancelIfCallerHasGone(call);
    synchronized (this) {
      return call.state == State.CANCELLED;
    }
  }

  /** Returns whether this thread may offer an answer. If so, it must then call {@link #settle}. */
  boolean claim(ServedCall call) {
    boolean claimed = call.tryClaim();
    // Once the answer has been handed over, the caller may send its next request at any moment. By
    // then this call must have stopped counting against maxPendingRequests.
    if (claimed && call.detached) {
      synchronized (this) {
        setCounted(call, false);
      }
    }
    return claimed;
  }

  /** Ends a claim: the answer has been accepted, or else the call is open again. */
  void settle(ServedCall call, boolean accepted) {
    if (!call.isCrossThread) {
      call.state = accepted ? State.ANSWERED : State.OPEN;
      return;
    }
    synchronized (this) {
      if (!accepted && call.cancelCause == null) {
        setCounted(call, call.detached);
        call.state = State.OPEN;
        return;
      }
      end(call, accepted ? State.ANSWERED : State.CANCELLED);
    }
    announceEnd(call);
  }

  /** Ends a claim, and with it the call, whose handler is told that it was cancelled. */
  void settleAsCancelled(ServedCall call, Exception cause) {
    synchronized (this) {
      call.cancelCause = cause;
    }
    settle(call, false);
  }

  /** Returns whether a call still needs an answer, when no message that could answer it is left. */
  boolean isOwed(ServedCall call) {
    return !call.hasEnded() && !(call.isCrossThread && isCancelled(call));
  }

  public void onCancel(ServedCall call, Runnable listener) {
    makeCrossThread(call);
    cancelIfCallerHasGone(call);
    synchronized (this) {
      if (!call.hasEnded()) {
        call.listeners = call.listeners == null ? new ArrayList<>(1) : call.listeners;
        call.listeners.add(listener);
        watch(call);
      }
      if (call.state != State.CANCELLED) {
        return;
      }
    }
    host.callbacks().execute(listener);
  }

  /**
   * Returns the stream of a detached call. If the call has ended, the result is a stream that has
   * failed.
   */
  StreamEnd accept(
      ServedCall call,
      QueueAccount account,
      Supplier<StreamEnd> make,
      Function<Runnable, @Nullable Throttles> throttles) {
    cancelIfCallerHasGone(call);
    synchronized (this) {
      if (call.hasEnded()) {
        StreamEnd failed = make.get();
        failed.discard(whyEnded(call));
        return failed;
      }
      if (call.streamEnd == null) {
        call.streamEnd = make.get();
        call.streamAccount = account;
        account.hold(BackPressure.STREAM_BYTES);
        watch(call);
        call.streamEnd.accept(throttles);
      }
      return call.streamEnd;
    }
  }

  // Only the worker may call the public methods below.

  /** Returns whether any cancel has overtaken its request, which has yet to arrive. */
  public boolean hasEarlyCancels() {
    return early != null && !early.isEmpty();
  }

  /** Returns the earliest deadline of the calls in {@link #watched}. */
  public long earliestDeadlineNanos() {
    return earliestNanos;
  }

  public synchronized int watchedCount() {
    return watched.size();
  }

  /** Returns whether a request that has just arrived was overtaken by its cancel. */
  public boolean pollCancelled(MessageDescriptor request) {
    return early != null && early.remove(CallId.numberOf(request.requestId));
  }

  /** A request must wait for its dispatch. */
  public synchronized void onQueued(MessageDescriptor request) {
    open.put(keyOf(status.epoch(), request.requestId), QUEUED);
  }

  public synchronized boolean isIdle() {
    return open.isEmpty();
  }

  public synchronized @Nullable StreamEnd streamOf(long id) {
    ServedCall call = open.get(keyOf(status.epoch(), id));
    return call == null ? null : call.streamEnd;
  }

  /** Returns the circuit that an open call's request came on. */
  synchronized int requestCircuitOf(long id) {
    ServedCall call = open.get(keyOf(status.epoch(), id));
    return call == null ? 0 : call.requestCircuit;
  }

  /** Returns whether a request that waits for dispatch has been cancelled. Any thread may ask. */
  synchronized boolean isWithdrawn(MessageDescriptor request, int epoch) {
    return open.get(keyOf(epoch, request.requestId)) != QUEUED;
  }

  public synchronized List<ServedCall> openCalls() {
    return open.values().stream().filter(call -> call != QUEUED).toList();
  }

  /** Takes a CANCEL, which carries {@code mark}. */
  public void onCancelled(long id, long mark, Session session) {
    long key = keyOf(status.epoch(), id);
    ServedCall call;
    synchronized (this) {
      call = open.get(key);
      if (call == QUEUED) {
        unlist(key);
        return;
      }
      if (call != null) {
        // This object must not be used for the next request before the cancel has run.
        call.escaped = true;
      }
    }
    if (call != null) {
      cancel(
          call,
          KindMark.mark(
              new IOException("The call was cancelled by " + status), FailureKind.CANCELLED));
    } else {
      early = early == null ? new EarlyCancels() : early;
      early.add(CallId.numberOf(id), mark, session, messenger.settings().maxPendingRequests);
    }
  }

  /**
   * Cancels the open calls of a session that has ended. Requests that wait for dispatch are still
   * dispatched, since they have been acknowledged.
   */
  public void onSessionEnded(IOException cause) {
    early = null;
    Set<ServedCall> all;
    synchronized (this) {
      all = new LinkedHashSet<>(watched); // A peer may have given two requests one number.
      all.addAll(open.values());
      all.remove(QUEUED);
      all.forEach(call -> call.escaped = true);
    }
    all.forEach(call -> cancel(call, cause));
  }

  private synchronized boolean takeFromQueue(ServedCall call) {
    long key = keyOf(call);
    call.isCrossThread = true;
    if (open.get(key) == QUEUED) {
      if (nanosLeft(call) > 0) {
        open.put(key, call);
        return true;
      }
      unlist(key);
    }
    call.state = State.CANCELLED;
    return false;
  }

  /** Scans visit only the watched calls, so any other learns of its deadline when somebody asks. */
  private void cancelIfCallerHasGone(ServedCall call) {
    if (nanosLeft(call) == 0 && !call.hasEnded()) {
      cancel(call, timeout(call));
    }
    cancelIfSessionHasEnded(call);
  }

  private void cancelIfSessionHasEnded(ServedCall call) {
    if (call.epoch != status.epoch() || !status.takesReplies()) {
      cancel(
          call,
          KindMark.mark(
              new IOException("The session of " + status + " has ended"),
              FailureKind.SESSION_LOST));
    }
  }

  private void cancel(ServedCall call, Exception cause) {
    synchronized (this) {
      if (call.hasEnded()) {
        return;
      }
      call.cancelCause = cause;
      if (!call.tryClaim()) {
        return; // It is being answered.
      }
      end(call, State.CANCELLED);
    }
    announceEnd(call);
  }

  private void end(ServedCall call, State outcome) {
    setCounted(call, false);
    if (call.listeners != null || call.streamEnd != null) {
      watched.remove(call);
    }
    if (open.get(keyOf(call)) == call) {
      unlist(keyOf(call));
    }
    call.endAs(outcome);
  }

  private void setCounted(ServedCall call, boolean counted) {
    detached += Boolean.compare(counted, call.counted);
    call.counted = counted;
  }

  /**
   * Runs an application's listener on the dispatch executor if there is one, and otherwise on the
   * worker. It does not queue behind the connection's callbacks, since one of those may be waiting
   * for the listener.
   */
  private void runListener(Runnable listener) {
    Runnable confined =
        () -> {
          Callbacks.run(listener, messenger.warnings());
          Callbacks.clearInterrupt();
        };
    if (messenger.executor() != null) {
      messenger.executor().submit(confined);
    } else if (!worker.post(confined)) {
      Callbacks.run(listener, messenger.warnings());
    }
  }

  private void unlist(long key) {
    open.remove(key);
    if (open.isEmpty() && messenger.workers().isDraining()) {
      supervisor.requestReview();
    }
  }

  /** Only the thread that ended the call runs this, and it holds no lock of this object's. */
  private void announceEnd(ServedCall call) {
    if (call.streamEnd != null) {
      call.streamEnd.discard(whyEnded(call));
      requireNonNull(call.streamAccount).release(BackPressure.STREAM_BYTES);
    }
    List<Runnable> listeners = call.listeners;
    if (listeners != null) {
      call.listeners = null;
      if (call.state == State.CANCELLED) {
        listeners.forEach(host.callbacks()::execute);
      }
    }
  }

  private void watch(ServedCall call) {
    watched.add(call);
    if (call.deadlineNanos < earliestNanos) {
      earliestNanos = call.deadlineNanos;
      supervisor.requestReview(); // The review schedules a scan for this deadline.
    }
  }

  /**
   * Cancels the watched calls that are past their deadlines, and returns the earliest deadline of
   * the rest. A caller's CANCEL cannot come while the link is down, so this end keeps the time too.
   */
  public long cancelOverdue(long nowNanos) {
    List<ServedCall> overdue = new ArrayList<>();
    synchronized (this) {
      long earliest = Timer.NEVER;
      for (ServedCall call : watched) {
        if (call.deadlineNanos <= nowNanos) {
          overdue.add(call);
        } else {
          earliest = Math.min(earliest, call.deadlineNanos);
        }
      }
      earliestNanos = earliest;
    }
    overdue.forEach(call -> cancel(call, timeout(call)));
    return earliestNanos;
  }

  private Exception whyEnded(ServedCall call) {
    return call.state == State.CANCELLED
        ? requireNonNull(call.cancelCause)
        : new IOException("The call of " + status + " has been answered");
  }

  private TimeoutException timeout(ServedCall call) {
    StreamEnd stream = call.streamEnd;
    String wait = stream == null ? null : stream.describeWait();
    String holders = stream == null ? "" : stream.nextMessage().describeHolders();
    return new TimeoutException(
        "The call of "
            + status
            + " has run out of time"
            + (wait == null ? "" : ": " + wait)
            + holders);
  }

  private static long keyOf(ServedCall call) {
    return keyOf(call.epoch, call.requestId);
  }

  /**
   * Returns a call's key in {@link #open}. The key includes the session, because a new session may
   * use the same numbers again while an earlier session's requests still wait.
   */
  private static long keyOf(int epoch, long id) {
    return epoch * CallId.FROM_CALLER + CallId.numberOf(id);
  }
}
