package org.cuttle.internal.worker;

/**
 * Decides when a worker's loop goes to a virtual thread, and when it comes back. See {@link
 * LoopLender}. Only the thread that has the loop calls it.
 *
 * <p>{@code handOvers} is how many messages the worker has ever given to virtual threads, and
 * {@code callbacks} how often it has ever had to run the application's code.
 */
public interface LendingPolicy {
  /** Returns whether a loan is to begin, after a pass of the worker's own thread. */
  boolean begins(long nowNanos, long handOvers, long callbacks);

  /** Returns whether the loan goes on, after a lent pass that did that much work. */
  boolean goesOn(long nowNanos, int work, long handOvers, long callbacks);

  /** The loan has ended because the virtual thread had no carrier. */
  void onRecalled(long nowNanos);
}
