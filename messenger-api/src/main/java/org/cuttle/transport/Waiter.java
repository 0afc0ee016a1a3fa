package org.cuttle.transport;

import org.jspecify.annotations.Nullable;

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

  /**
   * Returns Linux descriptors of which one is readable whenever {@link #await} would return, or
   * null if it has none. The caller does not change the array.
   */
  default int @Nullable [] descriptors() {
    return null;
  }

  /**
   * Offers it another driver's waiter. If it returns true, its {@link #await} waits on that one's
   * {@link #descriptors} too, and calls that one's {@code await} with no time-out when any is
   * readable.
   */
  default boolean alsoAwait(Waiter other) {
    return false;
  }
}
