package org.cuttle.internal.engine;

/**
 * Whoever runs a messenger's workers: threads of its own, or the application. Any thread may call
 * it.
 */
public sealed interface Runner permits WorkerThreads, PolledWorker {
  /**
   * Called by a thread that is about to wait for a close. Returns false if that thread is in one of
   * the workers' callbacks, and so must not wait.
   */
  boolean prepareToWait();

  /** Waits through any interrupts for the workers to stop, and returns whether they all have. */
  boolean awaitStopped(long timeoutNanos);

  /** Logs that a close has stopped waiting for a worker, with the stack of that worker's thread. */
  void reportStuck(EngineWorker worker);
}
