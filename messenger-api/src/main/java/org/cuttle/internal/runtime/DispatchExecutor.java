package org.cuttle.internal.runtime;

import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.telemetry.Warnings;
import org.cuttle.internal.worker.Handling;

/**
 * Runs callbacks on the application's executor, and counts them so that a close can wait for the
 * last. Any thread may call it.
 */
public final class DispatchExecutor {

  private final Executor executor;
  private final Executor spare;
  private final Warnings warnings;
  private final AtomicInteger unfinished = new AtomicInteger();

  public DispatchExecutor(Executor executor, Executor spare, Warnings warnings) {
    this.spare = spare;
    this.executor = executor;
    this.warnings = warnings;
  }

  /**
   * Runs {@code work} once. If the executor fails, a virtual thread stands in for it, and if none
   * can be had, the caller's own: a late or misplaced callback is better than a lost message.
   */
  public void submit(Runnable work) {
    Task task = new Task(work);
    unfinished.incrementAndGet();
    try {
      executor.execute(task);
    } catch (Throwable e) {
      warnings.warn(
          Warning.EXECUTOR_FAILED,
          "The dispatch executor refused a callback, which runs on a virtual thread",
          e);
      try {
        spare.execute(task);
      } catch (OutOfMemoryError noThread) {
        task.run();
      }
    }
  }

  public boolean isCurrent() {
    return Handling.current() instanceof Task task && task.owner() == this;
  }

  public synchronized void awaitIdle(long timeoutNanos) throws InterruptedException {
    Waits.until(this, timeoutNanos, () -> unfinished.get() == 0);
  }

  private void onFinished() {
    if (unfinished.decrementAndGet() == 0) {
      synchronized (this) {
        notifyAll();
      }
    }
  }

  private final class Task extends Handling implements Runnable {
    private final Runnable work;

    /** A pool that cannot start a thread may throw after it has queued the task. */
    private final AtomicBoolean started = new AtomicBoolean();

    Task(Runnable work) {
      this.work = work;
    }

    DispatchExecutor owner() {
      return DispatchExecutor.this;
    }

    @Override
    public void run() {
      if (started.getAndSet(true)) {
        return;
      }
      try {
        runWith(work);
      } finally {
        onFinished();
      }
    }
  }
}
