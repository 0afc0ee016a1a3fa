package org.cuttle.internal.connection;

import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import org.cuttle.RetainedMessage;
import org.cuttle.internal.buffer.Block;
import org.jspecify.annotations.Nullable;

/** One request: the future of its reply, and the tracker of its message. */
final class PendingRequest extends CompletableFuture<RetainedMessage> {
  final long timeoutNanos;
  final long deadlineNanos;

  /**
   * Whether a thread only waits for it, so that completing it runs no code of the application's.
   */
  final boolean awaited;

  /** Whether the worker has finished with it. Only the worker may use it. */
  boolean forgotten;

  /** Changes, with the id, only if its connection becomes an alias before the request has left. */
  private volatile Requests owner;

  private long id;

  /** Where the reply's data is to land, with a reference, and how much fits there. */
  private @Nullable Block destination;

  private int destinationBytes;

  /** Whether it still counts against maxPendingRequests. */
  private boolean counted = true;

  PendingRequest(Requests owner, long nowNanos, long timeoutNanos, boolean awaited) {
    this.owner = owner;
    this.id = owner.nextId();
    this.awaited = awaited;
    this.timeoutNanos = timeoutNanos;
    this.deadlineNanos = nowNanos + timeoutNanos;
  }

  @Override
  public boolean cancel(boolean mayInterruptIfRunning) {
    return completeExceptionally(new CancellationException()) || isCancelled();
  }

  @Override
  public boolean complete(RetainedMessage substitute) {
    return super.complete(substitute) && withdraw();
  }

  @Override
  public boolean completeExceptionally(Throwable failure) {
    return super.completeExceptionally(failure) && withdraw();
  }

  @Override
  public RetainedMessage join() {
    checkMayWait();
    return super.join();
  }

  @Override
  public RetainedMessage get() throws InterruptedException, ExecutionException {
    checkMayWait();
    return super.get();
  }

  long id() {
    return id;
  }

  Requests owner() {
    return owner;
  }

  /** Passes from an alias to its original, before it is queued there. Returns its new id. */
  synchronized long moveTo(Requests next) {
    if (counted) {
      owner.addCount(-1);
      next.addCount(1);
    }
    id = next.nextId();
    owner = next;
    return id;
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
    destination = null;
    if (held != null) {
      held.release();
    }
  }

  synchronized void uncount() {
    if (counted) {
      counted = false;
      owner.addCount(-1);
    }
  }

  void succeed(RetainedMessage reply) {
    uncount();
    if (!super.complete(reply)) {
      reply.close();
    }
  }

  void fail(Exception cause) {
    uncount();
    super.completeExceptionally(cause);
  }

  private void checkMayWait() {
    if (!isDone()) {
      owner.checkMayBlock();
    }
  }

  /** The caller has given up. Its place is free at once, and not only when the worker has heard. */
  private boolean withdraw() {
    uncount();
    owner.postWithdrawal(this);
    return true;
  }
}
