package org.cuttle.internal.connection;

import java.lang.ref.WeakReference;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import org.cuttle.RetainedMessage;
import org.cuttle.internal.runtime.Watchdog;
import org.cuttle.internal.runtime.Workers;
import org.cuttle.internal.worker.Handling;
import org.jspecify.annotations.Nullable;

/**
 * The future of one request's reply. A caller who completes or cancels it withdraws the request.
 */
public final class ReplyFuture extends GuardedFuture<RetainedMessage> {
  /**
   * Null unless a thread only waits for it. Completing it then runs no code of the application's.
   */
  final Watchdog.@Nullable Wait wait;

  private final PendingRequest request;
  private final Workers workers;

  /**
   * The caller is about to complete it. Meanwhile the worker may find the request withdrawn, and
   * must not report that.
   */
  private volatile boolean givingUp;

  ReplyFuture(PendingRequest request, Workers workers, boolean awaited) {
    this.request = request;
    this.workers = workers;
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
  public <U> CompletableFuture<U> newIncompleteFuture() {
    return new Stage<>(new WeakReference<>(this), workers, true);
  }

  @Override
  public CompletableFuture<RetainedMessage> copy() {
    return Stage.asCopy(super.copy());
  }

  @Override
  void beforeWait() {
    beforeWait(workers, this);
  }

  /**
   * Precedes every blocking wait for a request's future, or for a stage that was derived from it.
   *
   * @param future null if the wait is for a stage, and the future is done and has been collected
   */
  private static void beforeWait(Workers workers, @Nullable ReplyFuture future) {
    workers.checkMayBlock();
    if (future != null) {
      future.awaitBy(Thread.currentThread());
    }
    Handling.beforeWait();
  }

  /** Says who is waiting for the reply, which then passes those that nobody has asked for. */
  public void awaitBy(Object reader) {
    request.awaitBy(reader);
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

  /**
   * A stage that was derived, at any depth, from a request's future. Once a stage is done, its
   * function is never called, so nobody would close a reply that came later. Cancelling a stage
   * therefore cancels the request, and so does completing the stage from outside, as {@link
   * #orTimeout} does.
   */
  private static final class Stage<T> extends GuardedFuture<T> {
    /**
     * The engine keeps the future until it is done. From then on a stage must not keep it, because
     * a reply that nobody has closed is released only when it is unreachable.
     */
    private final WeakReference<ReplyFuture> origin;

    private final Workers workers;

    /**
     * False in a {@link #copy} and in what is derived from one. A copy is how a caller times out
     * one wait and still gets the reply from the original.
     */
    private boolean completionCancels;

    Stage(WeakReference<ReplyFuture> origin, Workers workers, boolean completionCancels) {
      this.origin = origin;
      this.workers = workers;
      this.completionCancels = completionCancels;
    }

    static <T> CompletableFuture<T> asCopy(CompletableFuture<T> stage) {
      ((Stage<T>) stage).completionCancels = false;
      return stage;
    }

    @Override
    public <U> CompletableFuture<U> newIncompleteFuture() {
      return new Stage<>(origin, workers, completionCancels);
    }

    @Override
    public CompletableFuture<T> copy() {
      return asCopy(super.copy());
    }

    /** The stage is cancelled first, or else the request's failure would complete it. */
    @Override
    public boolean cancel(boolean mayInterruptIfRunning) {
      return super.cancel(mayInterruptIfRunning) && cancelRequest();
    }

    @Override
    public boolean complete(T substitute) {
      return super.complete(substitute) && (!completionCancels || cancelRequest());
    }

    @Override
    public boolean completeExceptionally(Throwable failure) {
      return super.completeExceptionally(failure) && (!completionCancels || cancelRequest());
    }

    @Override
    void beforeWait() {
      ReplyFuture.beforeWait(workers, origin.get());
    }

    private boolean cancelRequest() {
      ReplyFuture future = origin.get();
      if (future != null) {
        future.cancel(false);
      }
      return true;
    }
  }
}
