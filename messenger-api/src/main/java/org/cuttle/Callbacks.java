package org.cuttle;

import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.worker.QuietLog;

/** The dispatch executor, and a count of the work on it that a close waits for. Any thread. */
final class Callbacks {
  private static final ScopedValue<Callbacks> CURRENT = ScopedValue.newInstance();

  private final Executor executor;
  private final QuietLog failures;
  private final AtomicInteger unfinished = new AtomicInteger();

  Callbacks(Executor executor, QuietLog failures) {
    this.executor = executor;
    this.failures = failures;
  }

  /** An executor that refuses must not lose a message, so a virtual thread stands in for it. */
  void submit(Runnable work) {
    unfinished.incrementAndGet();
    Runnable counted =
        () -> {
          ScopedValue.where(CURRENT, this).run(() -> guarded(work));
          if (unfinished.decrementAndGet() == 0) {
            synchronized (this) {
              notifyAll();
            }
          }
        };
    try {
      executor.execute(counted);
    } catch (RejectedExecutionException e) {
      failures.warn("The dispatch executor refused a callback, which runs on a virtual thread", e);
      Thread.startVirtualThread(counted);
    }
  }

  void guarded(Runnable callback) {
    try {
      callback.run();
    } catch (Throwable e) {
      failures.warn("A callback threw", e);
    }
  }

  boolean isCurrent() {
    return CURRENT.isBound() && CURRENT.get() == this;
  }

  synchronized void awaitIdle(long timeoutNanos) throws InterruptedException {
    Waits.until(this, timeoutNanos, () -> unfinished.get() == 0);
  }
}
