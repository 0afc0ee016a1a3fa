package org.cuttle.transport;

import org.jspecify.annotations.Nullable;

/**
 * Lets an idle worker sleep until a driver has work. The driver's worker or a helper thread calls
 * {@link #await}, and any thread may call {@link #wake}.
 */
public interface Waiter {
  /** Returns when there is work, after {@link #wake}, or at the time-out, and calls no handler. */
  void await(long timeoutNanos);

  /** Ends the current or the next {@link #await}. Any thread may call it. */
  void wake();

  /**
   * Returns whether {@link #await} may run on a helper thread while the worker polls. A worker may
   * have several drivers, but can block on only one waiter. So it starts a helper thread for each
   * other waiter that allows one, and polls the remaining drivers every millisecond.
   */
  boolean allowsHelperThread();

  /**
   * Returns Linux file descriptors, at least one of which is readable whenever {@link #await} would
   * return. Returns null if this waiter has none. The caller does not change the array.
   */
  default int @Nullable [] descriptors() {
    return null;
  }

  /**
   * Asks this waiter to wait for another driver's waiter too, and returns whether it will. If so,
   * this waiter's {@link #await} must also watch the {@link #descriptors} of {@code other}, and
   * call {@code other.await(0)} when any of them is readable.
   */
  default boolean alsoAwait(Waiter other) {
    return false;
  }
}
