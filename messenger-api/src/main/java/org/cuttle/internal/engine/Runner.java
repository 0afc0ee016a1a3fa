package org.cuttle.internal.engine;

/**
 * Whoever runs a messenger's workers: threads of its own, or the application. Any thread may call
 * it.
 */
public sealed interface Runner permits WorkerThreads, PolledWorker {
  /** Beyond the close time-out, for farewells and for a device to give its buffers back. */
  long STOP_MARGIN_NANOS = 30_000_000_000L;

  /**
   * Waits for the workers of a closing engine to stop. Returns false at once if the caller is in
   * one of their callbacks.
   */
  boolean awaitStopped(long timeoutNanos);
}
