package org.cuttle.internal.worker;

/** Work that other threads have handed to a worker. Only that worker calls it. */
public interface TaskQueue {
  /** Runs about {@code budget} entries at most, and returns how many. */
  int drain(int budget);

  /** Returns how many entries have not run, counting those that are still being filled. */
  int size();
}
