package org.cuttle.internal.connection;

import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.cuttle.RetainedMessage;
import org.cuttle.internal.runtime.Watchdog;
import org.jspecify.annotations.Nullable;

/**
 * The future of one request's reply. A caller who completes or cancels it withdraws the request.
 */
final class ReplyFuture extends CompletableFuture<RetainedMessage> {
  /**
   * Null unless a thread only waits for it. Completing it then runs no code of the application's.
   */
  final Watchdog.@Nullable Wait wait;

  private final PendingRequest request;

  /**
   * The caller is about to complete it. Meanwhile the worker may find the request withdrawn, and
   * must not report that.
   */
  private volatile boolean givingUp;

  ReplyFuture(PendingRequest request, boolean awaited) {
    this.request = request;
    this.wait = awaited ? new Watchdog.Wait() : null;
  }

  @Override
  public boolean cancel(boolean mayInterruptIfRunning) {
    if (!isDone()) {
      CancellationException cancelled = new CancellationException();
      givingUp = true;
      completeExceptionally(request.withFate(cancelled));
    }
    return isCancelled();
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

  @Override
  public RetainedMessage get(long timeout, TimeUnit unit)
      throws InterruptedException, ExecutionException, TimeoutException {
    if (timeout > 0) {
      checkMayWait();
    }
    return super.get(timeout, unit);
  }

  /** A stream's future, which the application never sees, gets no reply. */
  @SuppressWarnings("NullAway")
  void succeed(@Nullable RetainedMessage reply) {
    uncount();
    if (!super.complete(reply) && reply != null) {
      reply.close();
    }
  }

  void fail(Exception cause) {
    uncount();
    if (!givingUp) {
      tryToFail(cause);
    }
  }

  /** As {@link #completeExceptionally}, for a caller that has kept the time itself. */
  void timeOut() {
    givingUp = true;
    var _ = tryToFail(request.owner().timeoutOf(request)) && withdraw();
  }

  private boolean tryToFail(Exception cause) {
    boolean first = super.completeExceptionally(cause);
    if (first && cause instanceof TimeoutException) {
      request.owner().countTimeout();
    }
    return first;
  }

  private void checkMayWait() {
    if (!isDone()) {
      request.owner().checkMayBlock();
    }
  }

  /** The caller has given up. Its place is free at once, and not only when the worker has heard. */
  private boolean withdraw() {
    uncount();
    request.owner().postWithdrawal(request);
    return true;
  }

  private void uncount() {
    synchronized (request) {
      request.uncount();
    }
  }
}
