package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import org.cuttle.ReplyHandler;
import org.cuttle.internal.buffer.Block;
import org.jspecify.annotations.Nullable;

/**
 * One request that awaits its reply, and the tracker of its message. It has either a future or a
 * handler. One with a handler is made and reused by the worker, and no other thread sees it.
 */
final class PendingRequest {
  long timeoutNanos;
  long deadlineNanos;
  @Nullable ReplyFuture future;
  @Nullable ReplyHandler handler;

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

  /** Whether it counts against maxPendingRequests. */
  private boolean counted;

  PendingRequest reset(Requests owner, long timeoutNanos, long deadlineNanos) {
    this.owner = owner;
    this.id = owner.nextId();
    this.timeoutNanos = timeoutNanos;
    this.deadlineNanos = deadlineNanos;
    this.forgotten = false;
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
    return future != null ? future.isDone() : forgotten;
  }

  /** Passes from an alias to its original, before it is queued there. Returns its new id. */
  synchronized long moveTo(Requests next) {
    if (counted) {
      owner().addCount(-1);
      next.addCount(1);
    }
    id = next.nextId();
    owner = next;
    return id;
  }

  /**
   * Counts it, unless it is counted, and returns its owner's count. No other thread may have it
   * yet.
   */
  int count() {
    int change = counted ? 0 : 1;
    counted = true;
    return requireNonNull(owner).addCount(change);
  }

  /** Any thread may complete a future, so with one the caller must hold this object's lock. */
  void uncount() {
    if (counted) {
      counted = false;
      requireNonNull(owner).addCount(-1);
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

  void dropDestination() {
    Block held = destination;
    if (held != null) {
      destination = null;
      held.release();
    }
  }
}
