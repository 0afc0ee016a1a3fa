package org.cuttle.internal.region;

import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import org.cuttle.internal.request.GuardedFuture;
import org.cuttle.internal.runtime.Callbacks;
import org.cuttle.internal.runtime.DispatchExecutor;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.Waits;
import org.cuttle.internal.runtime.Workers;
import org.cuttle.internal.worker.Handling;
import org.cuttle.internal.worker.Worker;
import org.jspecify.annotations.Nullable;

/**
 * The future of a batch or of a revocation. It completes only when no more bytes can land in the
 * memory concerned, so the application may then reuse that memory. The application cannot complete
 * the future itself. An attempt to do so, as with {@link #cancel} or {@link #orTimeout}, only asks
 * for the work to stop.
 *
 * <p>The fence is <i>reached</i> when the work has ended, which may happen on any thread. The
 * future is then completed, and its dependent stages run, where the messenger's callbacks run. A
 * thread that waits for the future also completes it once the fence is reached, so the wait does
 * not depend on a free thread of the dispatch executor. Any thread may call it.
 */
@SuppressWarnings("NullAway") // The only value of a Void is null.
final class Fence extends CompletableFuture<Void> {
  private final MessengerContext messenger;
  private final Worker worker;
  private final @Nullable Consumer<Throwable> stop;

  /** The depth of the calls that its dependent stages make. */
  private final int depth;

  private final CountDownLatch reached = new CountDownLatch(1);
  private volatile @Nullable Throwable failure;

  /** Makes a fence for work that {@code stop} fails, or for work that cannot be stopped. */
  Fence(MessengerContext messenger, Worker worker, @Nullable Consumer<Throwable> stop) {
    this.messenger = messenger;
    this.worker = worker;
    this.stop = stop;
    this.depth = messenger.workers().handling().depth();
  }

  /**
   * No more bytes can land. It runs none of the application's code, unless the worker has ended.
   */
  void reach(@Nullable Throwable failure) {
    this.failure = failure;
    reached.countDown();
    DispatchExecutor executor = messenger.executor();
    if (executor != null) {
      executor.submit(() -> completeAtDepth(Handling.current()));
    } else if (!worker.post(this::completeOnWorker)) {
      completeIfReached();
    }
  }

  @Override
  public boolean cancel(boolean mayInterruptIfRunning) {
    if (stop != null && !completeIfReached()) {
      stop.accept(new CancellationException("The batch was cancelled"));
      if (!messenger.workers().isAnyCurrent()) {
        Waits.forLandingToStop(reached);
      }
    }
    return completeIfReached() && isCancelled();
  }

  @Override
  public boolean complete(Void substitute) {
    var _ = completeExceptionally(new CancellationException("The batch was completed by hand"));
    return false;
  }

  @Override
  @SuppressWarnings("ReferenceEquality")
  public boolean completeExceptionally(Throwable cause) {
    if (stop == null || completeIfReached()) {
      return false;
    }
    stop.accept(cause);
    return completeIfReached() && failure == cause;
  }

  @Override
  public Void join() {
    Waits.uninterruptibly(Long.MAX_VALUE, nanos -> await(Long.MAX_VALUE));
    return super.join();
  }

  @Override
  public Void get() throws InterruptedException, ExecutionException {
    await(Long.MAX_VALUE);
    return super.get();
  }

  @Override
  public Void get(long timeout, TimeUnit unit)
      throws InterruptedException, ExecutionException, TimeoutException {
    await(unit.toNanos(timeout));
    return super.get(0, unit);
  }

  @Override
  public <U> CompletableFuture<U> newIncompleteFuture() {
    return new Stage<>(messenger.workers());
  }

  private void await(long nanos) throws InterruptedException {
    if (!completeIfReached() && nanos > 0) {
      messenger.workers().checkMayBlock();
      Handling.beforeWait();
      try {
        var _ = reached.await(nanos, TimeUnit.NANOSECONDS);
      } finally {
        Handling.afterWait();
      }
      completeIfReached();
    }
  }

  private void completeOnWorker() {
    completeAtDepth(worker.handling());
    Callbacks.clearInterrupt();
  }

  private void completeAtDepth(Handling handling) {
    int before = handling.enter(depth);
    try {
      completeIfReached();
    } finally {
      handling.leave(before);
    }
  }

  /** Returns whether the fence has been reached, in which case the future is now done. */
  boolean completeIfReached() {
    if (reached.getCount() > 0) {
      return false;
    }
    Throwable cause = failure;
    var _ = cause == null ? super.complete(null) : super.completeExceptionally(cause);
    return true;
  }

  /** A derived stage is an ordinary future, except that a worker may not wait for it. */
  private static final class Stage<T> extends GuardedFuture<T> {
    private final Workers workers;

    Stage(Workers workers) {
      this.workers = workers;
    }

    @Override
    public <U> CompletableFuture<U> newIncompleteFuture() {
      return new Stage<>(workers);
    }

    @Override
    protected void beforeWait() {
      workers.checkMayBlock();
      Handling.beforeWait();
    }
  }
}
