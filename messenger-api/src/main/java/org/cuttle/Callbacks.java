package org.cuttle;

import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;

/** The dispatch executor, and a count of the work on it that a close waits for. Any thread. */
final class Callbacks {
  private static final ScopedValue<Callbacks> CURRENT = ScopedValue.newInstance();

  private final Executor executor;
  private final Executor spare;
  private final Warnings warnings;
  private final AtomicInteger unfinished = new AtomicInteger();

  Callbacks(Executor executor, Executor spare, Warnings warnings) {
    this.spare = spare;
    this.executor = executor;
    this.warnings = warnings;
  }

  /**
   * Call it after each callback. An interrupt that one left behind would fail the next one's I/O.
   */
  static void clearInterrupt() {
    var _ = Thread.interrupted();
  }

  /**
   * Runs {@code work} once. If the executor fails, a virtual thread stands in for it, and if none
   * can be had, the caller's own: a late or misplaced callback is better than a lost message.
   */
  void submit(Runnable work) {
    Task task = new Task(work);
    unfinished.incrementAndGet();
    try {
      executor.execute(task);
    } catch (Throwable e) {
      warnings.warn(
          Warnings.Kind.EXECUTOR_FAILED,
          "The dispatch executor refused a callback, which runs on a virtual thread",
          e);
      try {
        spare.execute(task);
      } catch (OutOfMemoryError noThread) {
        task.run();
      }
    }
  }

  boolean isCurrent() {
    return CURRENT.isBound() && CURRENT.get() == this;
  }

  synchronized void awaitIdle(long timeoutNanos) throws InterruptedException {
    Waits.until(this, timeoutNanos, () -> unfinished.get() == 0);
  }

  private synchronized void onIdle() {
    notifyAll();
  }

  private final class Task implements Runnable {
    private final Runnable work;

    /** A pool that cannot start a thread may throw after it has queued the task. */
    private final AtomicBoolean started = new AtomicBoolean();

    Task(Runnable work) {
      this.work = work;
    }

    @Override
    public void run() {
      if (started.getAndSet(true)) {
        return;
      }
      try {
        ScopedValue.where(CURRENT, Callbacks.this).run(work);
      } finally {
        if (unfinished.decrementAndGet() == 0) {
          onIdle();
        }
      }
    }
  }
}
