package org.cuttle.grpc.call;

import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;

/**
 * Runs one task on an executor after each signal, and never twice at once. Signals that come while
 * it is due are merged. Any thread may call it.
 */
public final class SerialTask implements Runnable {
  private final AtomicInteger signals = new AtomicInteger();
  private final Executor executor;
  private final Runnable task;
  private final Consumer<RuntimeException> onRejected;

  /**
   * If the executor refuses the task, {@code onRejected} is told, and the task runs on a shared
   * thread, since the one that signalled may be a worker.
   */
  public SerialTask(Executor executor, Runnable task, Consumer<RuntimeException> onRejected) {
    this.executor = executor;
    this.task = task;
    this.onRejected = onRejected;
  }

  public void signal() {
    if (signals.getAndIncrement() == 0) {
      try {
        executor.execute(this);
      } catch (RuntimeException e) {
        onRejected.accept(e);
        SharedThreads.CALLBACKS.execute(this);
      }
    }
  }

  @Override
  public void run() {
    for (int seen = signals.get(); seen != 0; seen = signals.addAndGet(-seen)) {
      try {
        task.run();
      } catch (Throwable e) {
        Thread.currentThread()
            .getUncaughtExceptionHandler()
            .uncaughtException(Thread.currentThread(), e);
      }
    }
  }
}
