package org.cuttle.internal.request;

import static java.util.Objects.requireNonNull;

import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicIntegerFieldUpdater;
import java.util.concurrent.atomic.AtomicReferenceFieldUpdater;
import org.cuttle.Message;
import org.cuttle.internal.buffer.Destination;
import org.cuttle.internal.message.NeverSent;
import org.cuttle.internal.stream.Expected;
import org.cuttle.internal.stream.StreamEnd;
import org.jspecify.annotations.Nullable;

/**
 * A call that this end has made and that awaits its answer. The object is also the request's
 * tracker, so the send queue tells it whether the request has left. The engine treats all calls
 * alike. A subclass says only how the outcome reaches the caller: through a handler, a future, a
 * blocked thread or a stream.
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

  /**
   * Whether the caller's thread uses this object as well as the worker. If not, its state is
   * changed without atomic operations.
   */
  private final boolean isCrossThread;

  public long timeoutNanos;
  public long deadlineNanos;

  /**
   * The number that identifies it in its session. The low bits are its index in the connection's
   * table of calls.
   */
  long id;

  /** Its place in the order of its messenger's requests. */
  public long age;

  int ageSlot = RequestAges.NONE;

  /** The circuit that the call's request went on. */
  public int circuit;

  /** Whether it fails when its peer is away, and does not wait for the peer to come back. */
  public boolean failsFast;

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

  /** Where the reply's data is to land, if the caller has said. */
  private @Nullable Destination destination;

  protected PendingCall(boolean isCrossThread) {
    this.isCrossThread = isCrossThread;
  }

  /**
   * Takes the reply, which is valid for this call. An implementation must {@link #forget} the call,
   * but only after every step that can throw. If such a step does throw, the call is then still in
   * the table, and the end of the session fails it.
   */
  public abstract void onReply(Message reply);

  /** Tells the caller why the call has failed. The call has been forgotten. */
  protected abstract void onFailure(Exception cause);

  /**
   * Called when neither the table of calls nor a session refers to this object any more, so that it
   * can be reused.
   */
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

  /**
   * Marks its request as started, unless it has been withdrawn. Returns whether the request may
   * leave. After a true result the peer may have the request.
   */
  public final boolean tryStart() {
    return tryToBecome(STARTED);
  }

  /**
   * Withdraws its request, unless that has started. Returns whether the request is withdrawn, and
   * so will never leave. Any thread may call it.
   */
  protected final boolean tryWithdraw() {
    return tryToBecome(WITHDRAWN);
  }

  /**
   * Withdraws its request if that has not started, and in that case marks {@code failure} as {@link
   * NeverSent}. Returns {@code failure}.
   */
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

  /**
   * Counts a time-out in the metrics, if that is the cause of the call's failure. Any thread may
   * call it.
   */
  protected final void countFailure(Exception cause) {
    if (cause instanceof TimeoutException) {
      currentOwner().countTimeout();
    }
  }

  /**
   * Moves the call from an alias's table to that of the original connection, before its request is
   * queued there.
   */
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
   * Counts the call against maxPendingRequests, unless it counts already, and returns its
   * connection's count. No other thread may be using the call.
   */
  final int count() {
    int change = countedAt == null ? 1 : 0;
    COUNTED_AT.lazySet(this, owner);
    return owner().addCount(change);
  }

  /** Stops it counting against maxPendingRequests. Any thread that has it may call this. */
  public final void uncount() {
    Requests counting = isCrossThread ? COUNTED_AT.getAndSet(this, null) : countedAt;
    if (counting != null) {
      COUNTED_AT.lazySet(this, null);
      counting.addCount(-1);
    }
  }

  final boolean isCrossThread() {
    return isCrossThread;
  }

  final void setDestination(@Nullable Destination destination) {
    this.destination = destination;
  }

  /** Returns the buffer that was given for the reply, if that much data fits it. */
  final @Nullable Destination destinationFor(int length) {
    return length > maxReplyBytes() ? null : destination;
  }

  public final boolean hasDestination() {
    return destination != null;
  }

  /** Returns whether its reply may go on taking Cuttle's memory once it has arrived. */
  public boolean keepsReply() {
    return destination == null;
  }

  /** Returns whether a peer that takes no new requests refuses this one. */
  protected boolean isRefusable() {
    return true;
  }

  /** Returns how much data its reply may have. */
  public final int maxReplyBytes() {
    return destination == null ? Integer.MAX_VALUE : destination.length();
  }

  public final void dropDestination() {
    Destination held = destination;
    if (held != null) {
      destination = null;
      held.close();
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
    if (isCrossThread) {
      STATE.compareAndSet(this, QUEUED, next);
    } else if (state == QUEUED) {
      STATE.lazySet(this, next);
    }
    return state == next;
  }
}
