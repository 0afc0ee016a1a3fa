package org.cuttle.internal.request;

import static java.util.Objects.requireNonNull;

import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicIntegerFieldUpdater;
import java.util.concurrent.atomic.AtomicReferenceFieldUpdater;
import org.cuttle.Message;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.message.NeverSent;
import org.cuttle.internal.stream.Expected;
import org.cuttle.internal.stream.StreamEnd;
import org.jspecify.annotations.Nullable;

/**
 * A call of this end's that awaits its answer, and the tracker of its request in the send queue.
 * The engine treats all calls alike. A subclass says only how the outcome reaches the caller:
 * through a handler, a future, a blocked thread or a stream.
 *
 * <p>Only the connection's worker may use it, except where a method says otherwise.
 */
public abstract class PendingCall extends Expected {
  private static final int QUEUED = 0;
  private static final int STARTED = 1;
  private static final int WITHDRAWN = 2;
  private static final AtomicIntegerFieldUpdater<PendingCall> STATE =
      AtomicIntegerFieldUpdater.newUpdater(PendingCall.class, "state");
  private static final AtomicReferenceFieldUpdater<PendingCall, @Nullable Requests> COUNTED_AT =
      AtomicReferenceFieldUpdater.newUpdater(PendingCall.class, Requests.class, "countedAt");

  /** Whether the caller's thread has it too. If not, it is spared the atomic steps. */
  private final boolean isShared;

  public long timeoutNanos;
  public long deadlineNanos;

  /** Its number in its session, which is also its index among the connection's calls. */
  long id;

  /** Its place in the order of its messenger's requests. */
  public long age;

  int ageSlot = RequestAges.NONE;

  /** Which of the session's streams its request went on. */
  public int sessionStream;

  /** Whether the worker has finished with it. */
  boolean forgotten;

  /** Whether a session still has it as a tracker. */
  boolean tracked;

  /**
   * The state leaves QUEUED only once. So if a caller has been told that its request was withdrawn,
   * that request can never start.
   */
  private volatile int state;

  private volatile boolean abandoned;

  /**
   * The table that it belongs to. That changes if the connection becomes an alias before the
   * request has left.
   */
  private @Nullable Requests owner;

  /** The connection whose maxPendingRequests it counts against, if it does. */
  private volatile @Nullable Requests countedAt;

  /** Where the reply's data is to land, with a reference, and how much fits there. */
  private @Nullable Block destination;

  private int destinationBytes;

  protected PendingCall(boolean isShared) {
    this.isShared = isShared;
  }

  /**
   * Takes the reply, which is valid for this call. It must {@link #forget} the call, but only after
   * whatever can throw, so that the end of the session would still fail the call.
   */
  public abstract void onReply(Message reply);

  /** Tells the caller why the call has failed. The call has been forgotten. */
  protected abstract void onFailure(Exception cause);

  /** Neither the table of calls nor a session has it any more. */
  void onUnused() {}

  /** Returns this end of its stream, if its request opens one. Any thread may ask. */
  public @Nullable StreamEnd stream() {
    return null;
  }

  /** Readies it for a request. No other thread may have it yet. */
  final void begin(Requests owner, long timeoutNanos, long deadlineNanos, long age) {
    this.age = age;
    this.owner = owner;
    this.timeoutNanos = timeoutNanos;
    this.deadlineNanos = deadlineNanos;
    this.forgotten = false;
    STATE.lazySet(this, QUEUED);
  }

  public final long id() {
    return id;
  }

  /** Returns whether nobody wants its reply any more. */
  public final boolean isDone() {
    return state == WITHDRAWN || abandoned || forgotten;
  }

  /** Returns whether its request may leave. From then on the peer may have it. */
  public final boolean tryStart() {
    return tryToBecome(STARTED);
  }

  /** Returns whether its request has not left, and now never will. Any thread may call it. */
  protected final boolean tryWithdraw() {
    return tryToBecome(WITHDRAWN);
  }

  /** Withdraws it if that can be done, and then says so in {@code failure}. */
  public final <T extends Exception> T withFate(T failure) {
    return tryWithdraw() ? NeverSent.mark(failure) : failure;
  }

  /**
   * The caller has given up. The call stops counting against maxPendingRequests at once, and not
   * only when the worker has heard. Any thread may call it.
   */
  protected final void abandon() {
    abandoned = true;
    uncount();
    currentOwner().postWithdrawal(this);
  }

  /** Takes it out of the table of calls. */
  protected final void forget() {
    owner().forget(this);
  }

  /** Counts a call that has failed, if it has timed out. Any thread may call it. */
  protected final void countFailure(Exception cause) {
    if (cause instanceof TimeoutException) {
      currentOwner().countTimeout();
    }
  }

  /** Passes from an alias to its original, before its request is queued there. */
  public final synchronized void moveTo(Requests next) {
    next.addCount(1);
    // Its caller may be giving up just now, and the count must then be taken off only once.
    (COUNTED_AT.compareAndSet(this, owner, next) ? owner() : next).addCount(-1);
    owner = next;
  }

  final Requests owner() {
    return requireNonNull(owner);
  }

  /** As {@link #owner}, for a thread other than the worker. */
  final synchronized Requests currentOwner() {
    return owner();
  }

  /**
   * Counts it, unless it is counted, and returns its owner's count. No other thread may have it.
   */
  final int count() {
    int change = countedAt == null ? 1 : 0;
    COUNTED_AT.lazySet(this, owner);
    return owner().addCount(change);
  }

  /** Stops it counting against maxPendingRequests. Any thread that has it may call this. */
  public final void uncount() {
    Requests counting = isShared ? COUNTED_AT.getAndSet(this, null) : countedAt;
    if (counting != null) {
      COUNTED_AT.lazySet(this, null);
      counting.addCount(-1);
    }
  }

  final boolean isShared() {
    return isShared;
  }

  public final void setDestination(Block block, int bytes) {
    destination = block.retain();
    destinationBytes = bytes;
  }

  /** Returns the buffer that was named for the reply, with a new reference, if the data fits. */
  final @Nullable Block destinationFor(int length) {
    return destination == null || length > destinationBytes ? null : destination.retain();
  }

  public final boolean hasDestination() {
    return destination != null;
  }

  /** Returns how much data its reply may have. */
  public final int maxReplyBytes() {
    return destination == null ? Integer.MAX_VALUE : destinationBytes;
  }

  public final void dropDestination() {
    Block held = destination;
    if (held != null) {
      destination = null;
      held.release();
    }
  }

  /** Says what it is waiting for. Any thread may call it. */
  public final String describeWait() {
    Offer offered = offer();
    if (state != STARTED) {
      return currentOwner().describeDelay();
    }
    StreamEnd stream = stream();
    String streaming = stream == null ? null : stream.describeWait();
    return streaming != null
        ? streaming
        : offered != null ? offered.describeWait() : "it has left, and the peer has not answered";
  }

  private boolean tryToBecome(int next) {
    if (isShared) {
      STATE.compareAndSet(this, QUEUED, next);
    } else if (state == QUEUED) {
      STATE.lazySet(this, next);
    }
    return state == next;
  }
}
