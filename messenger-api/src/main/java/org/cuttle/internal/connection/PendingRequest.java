package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import java.util.concurrent.atomic.AtomicIntegerFieldUpdater;
import java.util.concurrent.atomic.AtomicReferenceFieldUpdater;
import org.cuttle.ReplyHandler;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.call.Expected;
import org.cuttle.internal.call.NeverSent;
import org.cuttle.internal.call.StreamEnd;
import org.jspecify.annotations.Nullable;

/**
 * One request that awaits its reply, and the tracker of its message. It has either a future or a
 * handler. One with a handler is made and reused by the worker, and no other thread sees it.
 */
final class PendingRequest extends Expected {
  private static final int QUEUED = 0;
  private static final int STARTED = 1;
  private static final int WITHDRAWN = 2;
  private static final AtomicIntegerFieldUpdater<PendingRequest> STATE =
      AtomicIntegerFieldUpdater.newUpdater(PendingRequest.class, "state");
  private static final AtomicReferenceFieldUpdater<PendingRequest, @Nullable Requests> COUNTED_AT =
      AtomicReferenceFieldUpdater.newUpdater(PendingRequest.class, Requests.class, "countedAt");

  long timeoutNanos;
  long deadlineNanos;
  @Nullable ReplyFuture future;
  @Nullable ReplyHandler handler;

  /** Set, beside the future, if the request opens a stream. */
  @Nullable StreamEnd stream;

  /**
   * Its place in the order of its messenger's requests. Only the worker may use this and the next.
   */
  long age;

  int ageSlot = RequestAges.NONE;

  /** Which of the session's streams it went on. Only the worker may use it. */
  int sessionStream;

  /** It leaves QUEUED once, so a request that its caller was told is withdrawn can never start. */
  private volatile int state;

  /** Whether the worker has finished with it. Only the worker may use it. */
  boolean forgotten;

  /** Whether a session still has it as a tracker. Only the worker may use it. */
  boolean tracked;

  /** Changes, with the id, if its connection becomes an alias before the request has left. */
  private @Nullable Requests owner;

  private long id;

  /** Where the reply's data is to land, with a reference, and how much fits there. */
  private @Nullable Block destination;

  private int destinationBytes;

  /** The connection whose maxPendingRequests it counts against, if it does. */
  private volatile @Nullable Requests countedAt;

  PendingRequest reset(Requests owner, long timeoutNanos, long deadlineNanos) {
    this.owner = owner;
    this.id = owner.nextId();
    this.timeoutNanos = timeoutNanos;
    this.deadlineNanos = deadlineNanos;
    this.forgotten = false;
    STATE.lazySet(this, QUEUED);
    return this;
  }

  long id() {
    return id;
  }

  synchronized Requests owner() {
    return requireNonNull(owner);
  }

  /** Returns whether nobody wants its reply any more. */
  boolean isDone() {
    return state == WITHDRAWN || (future != null ? future.isDone() : forgotten);
  }

  /** Returns whether it may leave. From then on the peer may have it. */
  boolean tryStart() {
    return tryToBecome(STARTED);
  }

  /** Returns whether it has not left, and now never will. */
  boolean tryWithdraw() {
    return tryToBecome(WITHDRAWN);
  }

  /** Withdraws it if that can be done, and then says so in {@code failure}. */
  <T extends Exception> T withFate(T failure) {
    return tryWithdraw() ? NeverSent.mark(failure) : failure;
  }

  /** One with a handler is the worker's alone, and so is spared the atomic step. */
  private boolean tryToBecome(int next) {
    if (future != null) {
      STATE.compareAndSet(this, QUEUED, next);
    } else if (state == QUEUED) {
      STATE.lazySet(this, next);
    }
    return state == next;
  }

  /** Passes from an alias to its original, before it is queued there. */
  synchronized void moveTo(Requests next) {
    next.addCount(1);
    // Its caller may be giving up just now, and the count must then be taken off only once.
    (COUNTED_AT.compareAndSet(this, owner, next) ? owner() : next).addCount(-1);
    id = next.nextId();
    owner = next;
  }

  /**
   * Counts it, unless it is counted, and returns its owner's count. No other thread may have it
   * yet.
   */
  int count() {
    int change = countedAt == null ? 1 : 0;
    COUNTED_AT.lazySet(this, owner);
    return requireNonNull(owner).addCount(change);
  }

  /** Any thread may complete a future, so with one this takes an atomic step. */
  void uncount() {
    Requests counting = future != null ? COUNTED_AT.getAndSet(this, null) : countedAt;
    if (counting != null) {
      COUNTED_AT.lazySet(this, null);
      counting.addCount(-1);
    }
  }

  void setDestination(Block block, int bytes) {
    destination = block.retain();
    destinationBytes = bytes;
  }

  /** Returns the buffer that was named for the reply, with a new reference, if the data fits. */
  @Nullable Block destinationFor(int length) {
    return destination == null || length > destinationBytes ? null : destination.retain();
  }

  boolean hasDestination() {
    return destination != null;
  }

  /** Says what it is waiting for. Any thread may call it. */
  String describeWait() {
    Offer offered = offer();
    if (state != STARTED) {
      return owner().describeDelay();
    }
    String streaming = stream == null ? null : stream.describeWait();
    return streaming != null
        ? streaming
        : offered != null ? offered.describeWait() : "it has left, and the peer has not answered";
  }

  /** Returns how much data its reply may have. */
  int maxReplyBytes() {
    return destination == null ? Integer.MAX_VALUE : destinationBytes;
  }

  void dropDestination() {
    Block held = destination;
    if (held != null) {
      destination = null;
      held.release();
    }
  }
}
