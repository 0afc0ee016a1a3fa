package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.agrona.collections.Long2ObjectHashMap;
import org.cuttle.Message;
import org.cuttle.ReplyHandler;
import org.cuttle.RetainedMessage;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.call.Expected;
import org.cuttle.internal.call.NeverSent;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.runtime.Callbacks;
import org.cuttle.internal.runtime.DispatchExecutor;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.Supervisor;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.Streams;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.internal.telemetry.PeerGroup;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.telemetry.Warnings;
import org.cuttle.internal.worker.Handling;
import org.cuttle.internal.worker.Timer;
import org.cuttle.internal.worker.Worker;
import org.cuttle.metrics.Counter;
import org.jspecify.annotations.Nullable;

/**
 * A connection's requests that await their replies. Only its worker may call it, except where a
 * method says otherwise.
 */
final class Requests {
  /** A search for overdue requests visits them all, so searches are this far apart for each one. */
  private static final long SEARCH_GRAIN_NANOS = 500;

  /** A request that was given up after it had left on one of the session's streams. */
  record Cancel(long number, int stream) {}

  private final Worker worker;
  private final Warnings warnings;

  private final WorkerRequests shared;

  private final int most;
  private final Counters totals;
  private final @Nullable DispatchExecutor executor;
  private final ConnectionStatus status;
  private final Supervisor supervisor;
  private final AtomicLong lastId = new AtomicLong();
  private final AtomicInteger count = new AtomicInteger();
  private final Timer timer;
  private @Nullable Long2ObjectHashMap<PendingRequest> byId;
  private long nextSearchNanos;
  private boolean isAway;

  /** Whether any request has named a buffer for its reply. */
  private boolean hasDestinations;

  /** Whether a request has been withdrawn whose message may still be queued. */
  private boolean hasWithdrawn;

  /** The cancels that the peer has yet to be told of. */
  private @Nullable ArrayDeque<Cancel> cancelled;

  /** Whether a request was turned away at maxPendingRequests, and room is yet to be announced. */
  private volatile boolean stopped;

  private volatile boolean wantsDial;

  /** Why the peer takes no new requests in this session, if it does not. */
  private volatile @Nullable String refusal;

  Requests(
      MessengerContext messenger,
      Worker worker,
      ConnectionStatus status,
      Supervisor supervisor,
      WorkerRequests shared) {
    this.shared = shared;
    this.most = messenger.settings().maxPendingRequests;
    this.totals = messenger.counters();
    this.warnings = messenger.warnings();
    this.worker = worker;
    this.executor = messenger.executor();
    this.status = status;
    this.supervisor = supervisor;
    this.timer = supervisor.newTimer(this::failOverdue);
  }

  // Any thread may call these.

  long nextId() {
    return CallId.numberOf(lastId.incrementAndGet());
  }

  /** Returns the failure for a new request, if the peer has said that it takes none. */
  @Nullable IOException refusal() {
    String reason = refusal;
    if (reason == null) {
      return null;
    }
    promptDial();
    return NeverSent.mark(new IOException("Cannot send a request to " + status + ": " + reason));
  }

  /** A call needs a link, so a connection that is backing off should dial soon. */
  void promptDial() {
    if (!wantsDial && status.transport() == null) {
      wantsDial = true;
      supervisor.requestReview();
    }
  }

  /** A request has been turned away at maxPendingRequests. Room will be announced. */
  void onLimitReached() {
    totals.addShared(Counter.REQUESTS_REFUSED, 1);
    stopped = true;
    supervisor.requestReview();
  }

  /** Changes the count that maxPendingRequests limits, and returns it. */
  int addCount(int change) {
    int now = count.addAndGet(change);
    assert now >= 0;
    if (change < 0 && now < most && stopped) {
      supervisor.requestReview();
    }
    return now;
  }

  int count() {
    return count.get();
  }

  void postWithdrawal(PendingRequest request) {
    supervisor.post(
        () -> {
          if (request.owner() != this) {
            request.owner().postWithdrawal(request);
            return;
          }
          giveUp(request);
          forget(request);
          if (request.tryWithdraw()) {
            hasWithdrawn = true;
            supervisor.requestReview();
          }
        });
  }

  TimeoutException timeoutOf(PendingRequest request) {
    String text =
        "No reply from %s in %d ms"
            .formatted(status, TimeUnit.NANOSECONDS.toMillis(request.timeoutNanos));
    Expected next = request.stream == null ? request : request.stream.nextMessage();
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
    totals.addShared(Counter.REQUESTS_TIMED_OUT, 1);
    PeerGroup group = status.peerGroup();
    if (group != null) {
      group.onTimeout();
    }
  }

  // The rest is for the worker alone.

  /** Returns true once after a request has been withdrawn before it left. */
  boolean pollWithdrawn() {
    boolean was = hasWithdrawn;
    hasWithdrawn = false;
    return was;
  }

  /** Returns true once if there is room again after maxPendingRequests was reached. */
  boolean pollRoom() {
    boolean hasRoom = stopped && count() < most;
    if (hasRoom) {
      stopped = false;
    }
    return hasRoom;
  }

  /** Returns true once after {@link #promptDial}. */
  boolean pollWantsDial() {
    boolean wants = wantsDial;
    if (wants) {
      wantsDial = false;
    }
    return wants;
  }

  /** The connection is becoming an alias, and each of its requests will move to the original. */
  void disownAll() {
    timer.cancel();
    setAway(true);
    byId = null;
  }

  /** Says whether the peer has lost its link, or could not be dialled. */
  void setAway(boolean away) {
    isAway = away;
    if (away && byId != null) {
      byId.values().forEach(this::onPlaceFound);
    }
  }

  /** No younger reply need wait for this request's any more. */
  void onPlaceFound(PendingRequest request) {
    if (request.ageSlot != RequestAges.NONE) {
      shared.ages.remove(request.ageSlot);
      request.ageSlot = RequestAges.NONE;
    }
  }

  List<PendingRequest> all() {
    return byId == null ? List.of() : List.copyOf(byId.values());
  }

  boolean isAwaitingReplies() {
    return byId != null && !byId.isEmpty();
  }

  /**
   * Returns a message's request. If its tracker is only a handler, this makes one and puts it in
   * that one's place.
   */
  PendingRequest requestOf(MessageDescriptor message) {
    if (message.tracker instanceof PendingRequest request) {
      return request;
    }
    PendingRequest request = shared.take();
    request.reset(this, message.replyTimeoutNanos, message.replyDeadlineNanos).handler =
        (ReplyHandler) message.tracker;
    message.tracker = request;
    return request;
  }

  /**
   * Readies a request's message for the queue. One that leaves in this pass counts as started, so
   * it needs no tracker, and can share a bundle.
   */
  void prepare(MessageDescriptor message, PendingRequest request, boolean leavesAtOnce) {
    long left = Math.min(request.timeoutNanos, request.deadlineNanos - worker.nowNanos());
    long id = request.id() | (message.requestId & CallId.OPENS_STREAM);
    message.requestId = CallId.withNanos(id, left);
    message.replyDeadlineNanos = request.deadlineNanos;
    request.sessionStream = message.stream;
    if (refusal != null) {
      request.tryWithdraw();
    }
    if (leavesAtOnce
        && message.deadlineNanos == MessageDescriptor.NO_DEADLINE
        && !request.isDone()
        && left > 0
        && request.tryStart()) {
      message.tracker = null;
    } else {
      message.deadlineNanos = Math.min(message.deadlineNanos, request.deadlineNanos);
    }
    request.tracked = message.tracker != null;
  }

  /** The request is in the queue. */
  void register(PendingRequest request) {
    if (request.forgotten) {
      return;
    }
    if (byId == null) {
      byId = new Long2ObjectHashMap<>();
    }
    byId.put(request.id(), request);
    hasDestinations |= request.hasDestination();
    request.age = shared.ages.stamp(request.deadlineNanos - request.timeoutNanos);
    // No other reply should wait for that of a stream, or of a peer that is known to be away.
    if (request.stream == null && !isAway) {
      request.ageSlot = shared.ages.add(Streams.depthOf(request.sessionStream));
    }
    if (request.handler != null) {
      request.count();
    }
    timer.fireBy(
        refusal != null ? worker.nowNanos() : Math.max(request.deadlineNanos, nextSearchNanos));
  }

  @Nullable Cancel pollCancelled() {
    return cancelled == null ? null : cancelled.poll();
  }

  /**
   * Fails the requests that have not left, and all later ones of this session. Returns false if
   * that was so before.
   */
  boolean refuseFromNowOn(String reason) {
    boolean isNew = refusal == null;
    refusal = reason;
    if (isNew && byId != null) {
      failOverdue();
    }
    return isNew;
  }

  /** Returns null if nobody is waiting for that reply any more. */
  @Nullable PendingRequest find(long id) {
    return byId == null ? null : byId.get(CallId.numberOf(id));
  }

  /** Returns the buffer that was named for a reply, with a new reference, if the data fits. */
  @Nullable Block destinationOf(long id, int length) {
    PendingRequest request = hasDestinations ? find(id) : null;
    return request == null ? null : request.destinationFor(length);
  }

  void succeed(PendingRequest request, @Nullable RetainedMessage reply) {
    ReplyFuture future = requireNonNull(request.future);
    forget(request);
    complete(request, () -> future.succeed(reply));
  }

  /** Lends a reply to its request's handler. */
  void lend(PendingRequest request, Message reply) {
    ReplyHandler handler = requireNonNull(request.handler);
    int before = worker.handling().enter(Streams.depthOf(request.sessionStream));
    forget(request);
    try {
      handler.onReply(status.handle(), reply);
    } catch (Throwable e) {
      logFailure(e);
    } finally {
      worker.handling().leave(before);
    }
    Callbacks.clearInterrupt();
  }

  /** Does nothing if the request has failed already, as at the end of its session. */
  void fail(PendingRequest request, Exception cause) {
    ReplyFuture future = request.future;
    ReplyHandler handler = request.handler;
    if (!forget(request)) {
      return;
    }
    if (future != null) {
      complete(request, () -> future.fail(cause));
      return;
    }
    if (cause instanceof TimeoutException) {
      countTimeout();
    }
    int before = worker.handling().enter(Streams.depthOf(request.sessionStream));
    try {
      requireNonNull(handler).onFailure(status.handle(), cause);
    } catch (Throwable e) {
      logFailure(e);
    } finally {
      worker.handling().leave(before);
    }
    Callbacks.clearInterrupt();
  }

  /** The session has let go of its tracker. */
  void onUntracked(PendingRequest request) {
    request.tracked = false;
    recycleIfUnused(request);
  }

  /** The request was dropped from the queue. It may have left once, on a link that then broke. */
  void onUndelivered(PendingRequest request) {
    onUntracked(request);
    if (!request.forgotten) {
      fail(request, whyUndelivered(request));
    }
  }

  private Exception whyUndelivered(PendingRequest request) {
    IOException refused = request.tryWithdraw() ? refusal() : null;
    if (refused != null) {
      return refused;
    }
    if (worker.nowNanos() >= request.deadlineNanos) {
      return timeoutOf(request);
    }
    return request.withFate(
        status.explain("The request to " + status + " was never sent", IOException::new));
  }

  void onSessionEnded(IOException cause) {
    refusal = null;
    cancelled = null;
    failAll(cause);
  }

  void failAll(IOException cause) {
    timer.cancel();
    if (byId != null) {
      new ArrayList<>(byId.values())
          .forEach(
              request -> fail(request, request.tryWithdraw() ? NeverSent.copyOf(cause) : cause));
    }
  }

  /** A request that the peer would refuse is overdue at once. */
  private void failOverdue() {
    long now = worker.nowNanos();
    List<PendingRequest> waiting = new ArrayList<>(requireNonNull(byId).values());
    nextSearchNanos = now + waiting.size() * SEARCH_GRAIN_NANOS;
    for (PendingRequest request : waiting) {
      if (refusal != null && request.tryWithdraw()) {
        fail(request, requireNonNull(refusal()));
        hasWithdrawn = true;
      } else if (now >= request.deadlineNanos) {
        giveUp(request);
        fail(request, timeoutOf(request));
      } else {
        timer.fireBy(Math.max(request.deadlineNanos, nextSearchNanos));
      }
    }
  }

  /** Has the peer told, if it may have the request. */
  private void giveUp(PendingRequest request) {
    if (!request.forgotten && !request.tryWithdraw()) {
      cancelled = cancelled == null ? new ArrayDeque<>() : cancelled;
      cancelled.add(new Cancel(request.id(), request.sessionStream));
      supervisor.requestReview();
    }
  }

  /** A completion bypasses the {@link Inbox}, since a handler there may be waiting for it. */
  private void complete(PendingRequest request, Runnable completion) {
    ReplyFuture future = requireNonNull(request.future);
    int depth = Streams.depthOf(request.sessionStream);
    if (future.wait != null) {
      completion.run();
      shared.wakeAfterPass(future.wait);
    } else if (executor == null) {
      runAt(depth, worker.handling(), completion);
      Callbacks.clearInterrupt();
    } else {
      executor.submit(() -> runAt(depth, Handling.current(), completion));
    }
  }

  /** A call that follows on from a reply is made on the same behalf as that reply's request. */
  private static void runAt(int depth, Handling handling, Runnable completion) {
    int before = handling.enter(depth);
    try {
      completion.run();
    } finally {
      handling.leave(before);
    }
  }

  private boolean forget(PendingRequest request) {
    if (request.forgotten) {
      return false;
    }
    request.forgotten = true;
    request.dropDestination();
    onPlaceFound(request);
    request.tellOffer();
    if (byId != null) {
      byId.remove(request.id());
    }
    if (request.handler != null) {
      request.uncount();
      recycleIfUnused(request);
    }
    if (!status.isOpen() || refusal != null) {
      supervisor.requestReview();
    }
    return true;
  }

  private void recycleIfUnused(PendingRequest request) {
    if (request.handler != null && request.forgotten && !request.tracked) {
      request.handler = null;
      shared.recycle(request);
    }
  }

  private void logFailure(Throwable thrown) {
    warnings.warn(Warning.CALLBACK_THREW, "A reply handler for " + status + " threw", thrown);
  }
}
