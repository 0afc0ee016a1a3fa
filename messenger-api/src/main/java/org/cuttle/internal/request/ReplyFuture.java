package org.cuttle.internal.request;

import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import org.cuttle.RetainedMessage;
import org.cuttle.internal.runtime.Workers;
import org.cuttle.internal.worker.Handling;
import org.jspecify.annotations.Nullable;

/**
 * The future of one request's reply. A caller who completes or cancels it withdraws the request.
 */
public final class ReplyFuture extends GuardedFuture<RetainedMessage> {

  private final FutureCall request;
  private final Origin origin;

  /**
   * Set when the caller is about to cancel the future. Meanwhile the worker may find the request
   * withdrawn, and must not fail the future for that.
   */
  private volatile boolean givingUp;

  ReplyFuture(FutureCall request, Workers workers) {
    this.request = request;
    this.origin = new Origin(workers, this);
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
    return new Stage<>(origin, true);
  }

  @Override
  public CompletableFuture<RetainedMessage> copy() {
    return Stage.asCopy(super.copy());
  }

  @Override
  protected void beforeWait() {
    origin.beforeWait();
  }

  /**
   * Says who is waiting for the reply. When memory is short, the reply then passes replies that
   * nobody is waiting for.
   */
  public void awaitBy(Object reader) {
    request.awaitBy(reader);
  }

  void succeed(RetainedMessage reply) {
    origin.future = null;
    request.uncount();
    if (!super.complete(reply)) {
      reply.close();
    }
  }

  void fail(Exception cause) {
    request.uncount();
    if (!givingUp && super.completeExceptionally(cause)) {
      request.countFailure(cause);
    }
  }

  private boolean withdraw() {
    request.abandon();
    return true;
  }

  /**
   * The link from derived stages to their future. The link is cut when the reply comes, because a
   * reply that nobody has closed is released only when it is unreachable. A thread that still sees
   * the link finds a future that is done, which does no harm.
   */
  private static final class Origin {
    private final Workers workers;
    @Nullable ReplyFuture future;

    Origin(Workers workers, ReplyFuture future) {
      this.workers = workers;
      this.future = future;
    }

    /** Precedes every blocking wait for the future, or for one of its stages. */
    void beforeWait() {
      workers.checkMayBlock();
      ReplyFuture awaited = future;
      if (awaited != null) {
        awaited.awaitBy(Thread.currentThread());
      }
      Handling.beforeWait();
    }

    boolean cancelRequest() {
      ReplyFuture unanswered = future;
      if (unanswered != null) {
        unanswered.cancel(false);
      }
      return true;
    }
  }

  /**
   * A stage that was derived, at any depth, from a request's future. Once a stage is done, its
   * function is never called, so nobody would close a reply that came later. Cancelling a stage
   * therefore cancels the request, and so does completing the stage from outside, as {@link
   * #orTimeout} does.
   */
  private static final class Stage<T> extends GuardedFuture<T> {
    private final Origin origin;

    /**
     * False in a {@link #copy} and in what is derived from one. A copy is how a caller times out
     * one wait and still gets the reply from the original.
     */
    private boolean completionCancels;

    Stage(Origin origin, boolean completionCancels) {
      this.origin = origin;
      this.completionCancels = completionCancels;
    }

    static <T> CompletableFuture<T> asCopy(CompletableFuture<T> stage) {
      ((Stage<T>) stage).completionCancels = false;
      return stage;
    }

    @Override
    public <U> CompletableFuture<U> newIncompleteFuture() {
      return new Stage<>(origin, completionCancels);
    }

    @Override
    public CompletableFuture<T> copy() {
      return asCopy(super.copy());
    }

    /** The stage is cancelled first, or else the request's failure would complete it. */
    @Override
    public boolean cancel(boolean mayInterruptIfRunning) {
      return super.cancel(mayInterruptIfRunning) && origin.cancelRequest();
    }

    @Override
    public boolean complete(T substitute) {
      return super.complete(substitute) && (!completionCancels || origin.cancelRequest());
    }

    @Override
    public boolean completeExceptionally(Throwable failure) {
      return super.completeExceptionally(failure) && (!completionCancels || origin.cancelRequest());
    }

    @Override
    protected void beforeWait() {
      origin.beforeWait();
    }
  }
}
