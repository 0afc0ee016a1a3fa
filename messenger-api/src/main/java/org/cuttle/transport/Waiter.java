package org.cuttle.transport;

/** Blocks until a driver has work. Its worker or a helper thread waits, and any thread wakes it. */
public interface Waiter {
  /** Returns when there is work, after {@link #wake}, or at the time-out, and calls no handler. */
  void await(long timeoutNanos);

  /** Ends the current or the next {@link #await}. Any thread may call it. */
  void wake();

  /**
   * Returns whether {@link #await} may run on a helper thread while the worker polls. A worker can
   * block on one waiter only; it gives those that allow it a helper, and polls the rest each
   * millisecond.
   */
  boolean allowsHelperThread();
}
