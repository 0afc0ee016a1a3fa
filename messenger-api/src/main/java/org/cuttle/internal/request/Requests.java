package org.cuttle.internal.request;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.cuttle.BackPressureException;
import org.cuttle.Connection;
import org.cuttle.FailureKind;
import org.cuttle.Message;
import org.cuttle.ReplyHandler;
import org.cuttle.internal.buffer.Destination;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.message.KindMark;
import org.cuttle.internal.message.NeverSent;
import org.cuttle.internal.runtime.Callbacks;
import org.cuttle.internal.runtime.DispatchExecutor;
import org.cuttle.internal.session.Circuits;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.status.ConnectionPart;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.stream.Expected;
import org.cuttle.internal.stream.StreamEnd;
import org.cuttle.internal.telemetry.PeerGroup;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.worker.Handling;
import org.cuttle.internal.worker.Timer;
import org.cuttle.metrics.Counter;
import org.jspecify.annotations.Nullable;

/**
 * The table of a connection's calls that await their answers. Only its worker may call it, except
 * where a method says otherwise.
 *
 * <p>A call's id, modulo the table's size, is its index there. The table is never more than half
 * full, and an id whose index is taken is skipped, so no two calls in the table have the same
 * index.
 */
public final class Requests extends ConnectionPart {
  /**
   * A CANCEL that is due: the number of a request that was given up after it had left, and the
   * circuit that it left on.
   */
  public record Cancel(long number, int circuit) {}

  private record Refusal(String reason, FailureKind kind) {}

  private static final int FIRST_SLOTS = 8;
  private static final @Nullable PendingCall[] NO_SLOTS = new PendingCall[1];

  public final WorkerRequests ofWorker;
  private final AtomicInteger count = new AtomicInteger();
  private @Nullable PendingCall[] slots = NO_SLOTS;
  private int size;
  private long lastId;
  private boolean isUnlinked;

  /** The cancels that the peer has yet to be told of. */
  private @Nullable ArrayDeque<Cancel> cancelled;

  /** Whether a request was turned away at maxPendingRequests, and room is yet to be announced. */
  private volatile boolean stopped;

  private volatile boolean wantsDial;

  /** Why the peer takes no new requests in this session, if it does not. */
  private volatile @Nullable Refusal refusal;

  public Requests(ConnectionStatus status, WorkerRequests ofWorker) {
    super(status);
    this.ofWorker = ofWorker;
  }

  // Any thread may call these.

  /**
   * Readies a call that the calling thread has made, and counts it against maxPendingRequests.
   * Throws if that limit is reached, or if the peer takes no new requests.
   */
  public void admit(PendingCall call, long timeoutNanos) throws IOException {
    IOException refused = status.isOpen() && isRefused(call) ? refusalOf(call) : null;
    if (refused != null) {
      throw refused;
    }
    long nowNanos = messenger.clock().nanoTime();
    call.begin(this, timeoutNanos, nowNanos + timeoutNanos, ofWorker.ages.stamp(nowNanos));
    int most = most();
    if (call.count() > most) {
      call.uncount();
      onLimitReached();
      throw new BackPressureException(
          "Cannot send a request to %s: %d requests are waiting for their replies (maxPendingRequests)"
              .formatted(status, most));
    }
  }

  /**
   * Readies a request whose tracker is a handler. The worker makes the request's {@link
   * HandlerCall} later, and only then does it count against maxPendingRequests. Returns false if
   * that limit is reached, in which case {@code onWritable} will be called when there is room.
   */
  public boolean admit(MessageDescriptor request, long timeoutNanos) {
    if (count() >= most()) {
      onLimitReached();
      return false;
    }
    long nowNanos = messenger.clock().nanoTime();
    request.replyTimeoutNanos = timeoutNanos;
    request.replyDeadlineNanos = nowNanos + timeoutNanos;
    request.age = ofWorker.ages.stamp(nowNanos);
    return true;
  }

  /** Returns the failure for a new request, if the peer has said that it takes none. */
  public @Nullable IOException refusal() {
    Refusal given = refusal;
    if (given == null) {
      return null;
    }
    promptDial();
    IOException failure =
        new IOException("Cannot send a request to " + status + ": " + given.reason());
    return NeverSent.mark(KindMark.mark(failure, given.kind()));
  }

  /** Returns the failure for a request that fails fast, while its peer is away. */
  public IOException absence() {
    promptDial();
    return KindMark.mark(
        status.explain("Gave up a request to " + status + ", which is away", IOException::new),
        status.kindOfAbsence());
  }

  /** Returns whether a call's request must not leave, if it has not yet. */
  private boolean isRefused(PendingCall call) {
    return (refusal != null && call.isRefusable()) || (call.failsFast && status.isAway());
  }

  private IOException refusalOf(PendingCall call) {
    IOException given = call.isRefusable() ? refusal() : null;
    return given != null ? given : NeverSent.mark(absence());
  }

  private int most() {
    return messenger.settings().maxPendingRequests;
  }

  /** A call needs a link, so a connection that is backing off should dial soon. */
  public void promptDial() {
    if (!wantsDial && status.transport() == null) {
      wantsDial = true;
      supervisor.requestReview();
    }
  }

  /** A request has been turned away at maxPendingRequests. Room will be announced. */
  private void onLimitReached() {
    messenger.counters().addFromAnyThread(Counter.REQUESTS_REFUSED, 1);
    stopped = true;
    supervisor.requestReview();
  }

  /** Changes the count that maxPendingRequests limits, and returns it. */
  int addCount(int change) {
    int now = count.addAndGet(change);
    assert now >= 0;
    if (change < 0 && stopped && now < most()) {
      supervisor.requestReview();
    }
    return now;
  }

  public int count() {
    return count.get();
  }

  void postWithdrawal(PendingCall request) {
    supervisor.post(
        () -> {
          if (request.currentOwner() != this) {
            request.currentOwner().postWithdrawal(request);
            return;
          }
          giveUp(request);
          forget(request);
          if (request.tryWithdraw()) {
            supervisor.scanBy(worker.nowNanos()); // The scan drops it from the send queue.
          }
        });
  }

  TimeoutException timeoutOf(PendingCall request) {
    String text =
        "No reply from %s in %d ms"
            .formatted(status, TimeUnit.NANOSECONDS.toMillis(request.timeoutNanos));
    StreamEnd stream = request.stream();
    Expected next = stream == null ? request : stream.nextMessage();
    return request.withFate(
        status.explain(
            text + ": " + request.describeWait() + next.describeHolders(), TimeoutException::new));
  }

  /** Says why a request has not left. */
  String describeDelay() {
    return status.transport() == null
        ? "it has not left, because there is no link"
        : "it has not left, because the peer is not taking more yet, and the peer's dump says why";
  }

  void countTimeout() {
    messenger.counters().addFromAnyThread(Counter.REQUESTS_TIMED_OUT, 1);
    PeerGroup group = status.peerGroup();
    if (group != null) {
      group.onTimeout();
    }
  }

  // The rest is for the worker alone.

  /** Returns whether the peer has said that it takes no new requests. */
  public boolean isRefused() {
    return refusal != null;
  }

  /** Returns whether a request has been turned away at maxPendingRequests, and still would be. */
  public boolean isAwaitingRoom() {
    return stopped && count() >= most();
  }

  /** Returns true once if there is room again after maxPendingRequests was reached. */
  public boolean pollRoom() {
    boolean hasRoom = stopped && count() < most();
    if (hasRoom) {
      stopped = false;
    }
    return hasRoom;
  }

  /** Returns true once after {@link #promptDial}. */
  public boolean pollWantsDial() {
    boolean wants = wantsDial;
    if (wants) {
      wantsDial = false;
    }
    return wants;
  }

  /** The connection is becoming an alias, and each of its requests will move to the original. */
  public void disownAll() {
    setUnlinked(true);
    slots = NO_SLOTS;
    size = 0;
  }

  /**
   * Records whether the peer has lost its link, or could not be dialled. Replies on other
   * connections do not wait for those of such a peer.
   */
  public void setUnlinked(boolean unlinked) {
    isUnlinked = unlinked;
    if (unlinked) {
      all().forEach(this::onPlaceFound);
    }
  }

  /**
   * Stops the replies to younger requests from waiting for this request's reply, because that reply
   * has memory now, or is not expected soon. See {@link Seniority}.
   */
  public void onPlaceFound(PendingCall request) {
    if (request.ageSlot != RequestAges.NONE) {
      ofWorker.ages.remove(Circuits.depthOf(request.circuit), request.ageSlot);
      request.ageSlot = RequestAges.NONE;
    }
  }

  /** Returns a copy of the table. */
  public List<PendingCall> all() {
    return Stream.of(slots).filter(Objects::nonNull).toList();
  }

  public int size() {
    return size;
  }

  /** Returns a request's call. If its tracker is only a handler, this replaces that with a call. */
  public PendingCall callOf(MessageDescriptor request) {
    if (request.tracker instanceof PendingCall call) {
      return call;
    }
    HandlerCall call = ofWorker.take();
    call.begin(this, request.replyTimeoutNanos, request.replyDeadlineNanos, request.age);
    call.handler = (ReplyHandler) request.tracker;
    call.failsFast = CallId.has(request.requestId, CallId.FAILS_FAST);
    request.tracker = call;
    return call;
  }

  /**
   * Gives a request its id, and returns its call, which {@link #register} must get once the request
   * is queued. A request that leaves in this pass counts as started. It then needs no tracker, and
   * can go in a bundle with other messages.
   */
  public PendingCall prepare(MessageDescriptor request, boolean leavesAtOnce) {
    PendingCall call = callOf(request);
    long left = Math.min(call.timeoutNanos, call.deadlineNanos - worker.nowNanos());
    call.id = nextId();
    call.circuit = request.circuit;
    request.requestId = CallId.withNanos(call.id | (request.requestId & CallId.OPENS_STREAM), left);
    request.replyDeadlineNanos = call.deadlineNanos;
    if (isRefused(call)) {
      call.tryWithdraw();
    }
    if (leavesAtOnce
        && request.deadlineNanos == MessageDescriptor.NO_DEADLINE
        && !call.isDone()
        && left > 0
        && call.tryStart()) {
      request.tracker = null;
    } else {
      request.deadlineNanos = Math.min(request.deadlineNanos, call.deadlineNanos);
    }
    call.tracked = request.tracker != null;
    return call;
  }

  /** Puts a call in the table. No other call may have been prepared since this one was. */
  public void register(PendingCall call) {
    if (call.forgotten) {
      return;
    }
    assert slots[indexOf(call.id)] == null;
    slots[indexOf(call.id)] = call;
    size++;

    // A call's age makes the replies to younger requests wait for its reply. None should wait for a
    // call that opens a stream, or whose peer has lost its link.
    if (call.stream() == null && !isUnlinked) {
      call.ageSlot = ofWorker.ages.add(Circuits.depthOf(call.circuit), call.age);
    }
    if (!call.isCrossThread()) {
      call.count();
    }
    supervisor.scanBy(isRefused(call) ? worker.nowNanos() : call.deadlineNanos);
  }

  public @Nullable Cancel pollCancelled() {
    return cancelled == null ? null : cancelled.poll();
  }

  /**
   * Fails the requests that have not left, and all later ones of this session. Returns false if
   * requests were being refused already.
   */
  public boolean refuseFromNowOn(String reason, FailureKind kind) {
    boolean isNew = refusal == null;
    refusal = new Refusal(reason, kind);
    if (isNew) {
      var _ = failOverdue(worker.nowNanos());
      supervisor.scanBy(worker.nowNanos()); // The scan drops them from the send queue.
    }
    return isNew;
  }

  /** Returns the call with that id, or null if it is no longer in the table. */
  public @Nullable PendingCall find(long id) {
    PendingCall call = slots[indexOf(id)];
    return call != null && call.id == CallId.numberOf(id) ? call : null;
  }

  /**
   * As {@link #find}, for something that has come from the call's handler. The peer drops a
   * stream's messages once the call has expired, so what still arrives could have gaps. This
   * therefore returns null for a stream's call that is past its deadline.
   */
  public @Nullable PendingCall findWaiting(long id) {
    PendingCall call = find(id);
    return call != null && worker.nowNanos() >= call.deadlineNanos && call.stream() != null
        ? null
        : call;
  }

  /** Returns the buffer that was given for a reply, if that much data fits it. */
  public @Nullable Destination destinationOf(long id, int length) {
    PendingCall call = find(id);
    return call == null ? null : call.destinationFor(length);
  }

  /** Gives a call its reply. */
  public void succeed(PendingCall call, Message reply) {
    call.onReply(reply);
    recycleIfUnused(call);
  }

  /** Fails a call. Does nothing if the call has ended already, as at the end of its session. */
  public void fail(PendingCall call, Exception cause) {
    if (!call.forgotten) {
      forget(call);
      call.onFailure(cause);
      recycleIfUnused(call);
    }
  }

  /** The session has let go of a request's tracker. */
  public void onUntracked(PendingCall call) {
    call.tracked = false;
    recycleIfUnused(call);
  }

  /** A request was dropped from the queue. It may have left once, on a link that then broke. */
  public void onUndelivered(PendingCall call, long startByNanos) {
    if (!call.forgotten) {
      fail(call, whyUndelivered(call, startByNanos));
    }
    onUntracked(call);
  }

  public void onSessionEnded(IOException cause) {
    refusal = null;
    cancelled = null;
    failAll(cause);
  }

  public void failAll(IOException cause) {
    all().forEach(call -> fail(call, call.tryWithdraw() ? NeverSent.copyOf(cause) : cause));
  }

  /**
   * Fails the calls that are past their deadlines, those that the peer would refuse, and those that
   * fail fast if the peer is away. Returns the earliest deadline of the rest.
   */
  public long failOverdue(long nowNanos) {
    long earliest = Timer.NEVER;
    for (PendingCall call : all()) {
      if (isRefused(call) && call.tryWithdraw()) {
        fail(call, refusalOf(call));
      } else if (call.failsFast && status.isAway()) {
        giveUp(call);
        fail(call, absence());
      } else if (nowNanos >= call.deadlineNanos) {
        giveUp(call);
        fail(call, timeoutOf(call));
      } else {
        earliest = Math.min(earliest, call.deadlineNanos);
      }
    }
    return earliest;
  }

  // For the calls themselves.

  void forget(PendingCall call) {
    if (call.forgotten) {
      return;
    }
    call.forgotten = true;
    call.dropDestination();
    onPlaceFound(call);
    call.tellOffer();
    if (slots[indexOf(call.id)] == call) {
      slots[indexOf(call.id)] = null;
      size--;
    }
    if (!call.isCrossThread()) {
      call.uncount();
    }
    if (!status.isOpen() || refusal != null) {
      supervisor.requestReview();
    }
  }

  Connection connection() {
    return status.handle();
  }

  /**
   * The application's code is about to run on the worker. Any call that this code makes gets the
   * same depth as {@code call}. Returns what to give to {@link #leaveCallback}.
   */
  int enterCallback(PendingCall call) {
    return worker.handling().enter(Circuits.depthOf(call.circuit));
  }

  void leaveCallback(int before) {
    worker.handling().leave(before);
    Callbacks.clearInterrupt();
  }

  /**
   * Completes a future, on the dispatch executor if there is one. The completion does not queue
   * behind the connection's callbacks, since one of those may be waiting for the future.
   */
  void complete(PendingCall call, Runnable completion) {
    DispatchExecutor executor = messenger.executor();
    int depth = Circuits.depthOf(call.circuit);
    if (executor == null) {
      runAt(depth, worker.handling(), completion);
      Callbacks.clearInterrupt();
    } else {
      executor.submit(() -> runAt(depth, Handling.current(), completion));
    }
  }

  /**
   * As {@link #complete}, once {@code quiet} is done. A destination can fall quiet in the middle of
   * a transport's work, where the application's code must not run, so the completion is posted.
   */
  void completeAfter(CompletableFuture<?> quiet, PendingCall call, Runnable completion) {
    var _ =
        quiet.thenRun(
            () -> {
              if (!worker.post(() -> complete(call, completion))) {
                completion.run();
              }
            });
  }

  void logHandlerFailure(Throwable thrown) {
    messenger
        .warnings()
        .warn(Warning.CALLBACK_THREW, "A reply handler for " + status + " threw", thrown);
  }

  /**
   * Runs a future's completion so that any call which it makes gets {@code depth}, the depth of the
   * request that was answered.
   */
  private static void runAt(int depth, Handling handling, Runnable completion) {
    int before = handling.enter(depth);
    try {
      completion.run();
    } finally {
      handling.leave(before);
    }
  }

  private Exception whyUndelivered(PendingCall request, long startByNanos) {
    if (request.tryWithdraw() && isRefused(request)) {
      return refusalOf(request);
    }
    if (worker.nowNanos() >= request.deadlineNanos) {
      return timeoutOf(request);
    }
    String text = "The request to " + status + " was never sent";
    if (!status.isOpen()) {
      return request.withFate(status.explainClosed(text));
    }
    FailureKind kind =
        worker.nowNanos() >= startByNanos
            ? FailureKind.TIMED_OUT
            : request.failsFast ? FailureKind.PEER_AWAY : FailureKind.SESSION_LOST;
    return request.withFate(KindMark.mark(status.explain(text, IOException::new), kind));
  }

  /** Gives a call up, and has a CANCEL sent if the peer may have its request. */
  private void giveUp(PendingCall request) {
    if (!request.forgotten && !request.tryWithdraw()) {
      cancelled = cancelled == null ? new ArrayDeque<>() : cancelled;
      cancelled.add(new Cancel(request.id(), request.circuit));
      supervisor.requestReview();
    }
  }

  /** Returns the next id whose index is free. */
  private long nextId() {
    if (2 * (size + 1) > slots.length) {
      @Nullable PendingCall[] larger = new PendingCall[Math.max(FIRST_SLOTS, 2 * slots.length)];
      for (PendingCall call : all()) {
        larger[(int) call.id & (larger.length - 1)] = call;
      }
      slots = larger;
    }
    do {
      lastId = CallId.numberOf(lastId + 1);
    } while (slots[indexOf(lastId)] != null);
    return lastId;
  }

  private int indexOf(long id) {
    return (int) id & (slots.length - 1);
  }

  private static void recycleIfUnused(PendingCall call) {
    if (call.forgotten && !call.tracked) {
      call.onUnused();
    }
  }
}
