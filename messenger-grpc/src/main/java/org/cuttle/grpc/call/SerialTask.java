package org.cuttle.grpc.call;

import java.util.concurrent.atomic.AtomicInteger;

/**
 * Runs one task after each signal, and never twice at once. The thread that signals runs the task.
 * If another thread is running the task already, that thread runs it once more instead. So the task
 * needs no lock for its state, and no lock is held while it calls out. Any thread may call it.
 */
public final class SerialTask {
  /** It starts with one signal, so that nothing runs before {@link #start}. */
  private final AtomicInteger signals = new AtomicInteger(1);

  private final Runnable task;

  public SerialTask(Runnable task) {
    this.task = task;
  }

  /** Runs the task for the first time. Earlier signals have waited for this. */
  public void start() {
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

  public void signal() {
    if (signals.getAndIncrement() == 0) {
      start();
    }
  }
}
