package org.cuttle.internal.request;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.cuttle.internal.worker.Handling;

/**
 * A future that runs {@link #beforeWait} whenever a thread is about to block in {@code get} or
 * {@code join}. A subclass can thus refuse a wait that would block a worker, and can record that
 * somebody is waiting for the result. Any thread may call it.
 */
public abstract class GuardedFuture<T> extends CompletableFuture<T> {
  /**
   * Runs on the thread that is about to wait. It throws to refuse the wait, or else calls {@link
   * Handling#beforeWait}.
   */
  protected abstract void beforeWait();

  /** A blocking wait for several futures at once, which {@link #awaitAsReaderOf} runs. */
  public interface Wait {
    void await() throws InterruptedException;
  }

  /** Runs {@code wait}, and meanwhile counts this thread as waiting for each of {@code futures}. */
  public static void awaitAsReaderOf(List<? extends CompletableFuture<?>> futures, Wait wait)
      throws InterruptedException {
    int begun = 0;
    try {
      for (CompletableFuture<?> future : futures) {
        if (future instanceof GuardedFuture<?> guarded) {
          guarded.beforeWait();
          begun++;
        }
      }
      wait.await();
    } finally {
      for (; begun > 0; begun--) {
        Handling.afterWait();
      }
    }
  }

  @Override
  public final T join() {
    if (isDone()) {
      return super.join();
    }
    beforeWait();
    try {
      return super.join();
    } finally {
      Handling.afterWait();
    }
  }

  @Override
  public final T get() throws InterruptedException, ExecutionException {
    if (isDone()) {
      return super.get();
    }
    beforeWait();
    try {
      return super.get();
    } finally {
      Handling.afterWait();
    }
  }

  @Override
  public final T get(long timeout, TimeUnit unit)
      throws InterruptedException, ExecutionException, TimeoutException {
    if (timeout <= 0 || isDone()) {
      return super.get(timeout, unit);
    }
    beforeWait();
    try {
      return super.get(timeout, unit);
    } finally {
      Handling.afterWait();
    }
  }
}
