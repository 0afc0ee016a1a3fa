package org.cuttle.internal.request;

import static java.util.Objects.requireNonNull;

import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.function.BooleanSupplier;
import org.cuttle.RetainedMessage;
import org.cuttle.internal.buffer.Destination;
import org.cuttle.internal.runtime.Waits;
import org.cuttle.internal.runtime.Workers;
import org.cuttle.internal.worker.Handling;
import org.jspecify.annotations.Nullable;

/**
 * The future of one request's reply. A caller who completes or cancels it withdraws the request. If
 * the reply's data is being written into the caller's buffer at that moment, the future is done
 * only when the writing has stopped, so that the caller can then safely reuse the buffer. Any
 * thread may call it.
 */
public final class ReplyFuture extends GuardedFuture<RetainedMessage> {
  private final FutureCall request;
  private final Origin origin;

  /**
   * Set when the caller has begun to end the future. The worker then leaves the outcome to the
   * caller, whether it finds the request withdrawn or gets its reply.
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
      request.withFate(cancelled);
      giveUp(() -> super.completeExceptionally(cancelled), !origin.workers.isAnyCurrent());
    }
    return isCancelled();
  }

  @Override
  public boolean complete(RetainedMessage substitute) {
    return giveUp(() -> super.complete(substitute), false);
  }

  @Override
  public boolean completeExceptionally(Throwable failure) {
    requireNonNull(failure);
    return giveUp(() -> super.completeExceptionally(failure), false);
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
    if (givingUp || !super.complete(reply)) {
      reply.close();
    }
  }

  void fail(Exception cause) {
    request.uncount();
    if (!givingUp && super.completeExceptionally(cause)) {
      request.countFailure(cause);
    }
  }

  /**
   * Withdraws the request, and runs {@code completion} once nothing writes to the caller's buffer.
   * Returns whether {@code completion} has ended the future by the time of the return.
   */
  private boolean giveUp(BooleanSupplier completion, boolean mayWait) {
    Destination destination = request.destination;
    if (destination == null || isDone()) {
      boolean hasEnded = completion.getAsBoolean();
      if (hasEnded) {
        request.abandon();
      }
      return hasEnded;
    }
    givingUp = true;
    CompletableFuture<?> quiet = destination.shut();
    request.abandon();
    if (mayWait && !quiet.isDone()) {
      CountDownLatch stopped = new CountDownLatch(1);
      var _ = quiet.thenRun(stopped::countDown);
      Waits.forLandingToStop(stopped);
    }
    if (quiet.isDone()) {
      return completion.getAsBoolean();
    }
    Runnable later =
        () -> {
          var _ = completion.getAsBoolean();
        };
    request.currentOwner().completeAfter(quiet, request, later);
    return false;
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
