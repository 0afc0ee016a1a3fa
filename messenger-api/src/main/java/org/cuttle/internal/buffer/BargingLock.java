package org.cuttle.internal.buffer;

import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * A lock for which a worker never queues behind the application's threads. While a lock is held for
 * long, thousands of those can line up for it, and each passes it on only once a scheduler has run
 * it. A worker at the end of that line would be silent for seconds, and lose its links. So workers
 * stay out of the line, and poll until they find the lock free.
 *
 * <p>All other threads sleep in the line. If hundreds of them polled, they would leave no processor
 * time for the thread that holds the lock.
 */
@SuppressWarnings("serial")
final class BargingLock extends ReentrantLock {
  private static final int SPINS = 100;
  private static final long PAUSE_NANOS = 50_000;

  @Override
  public void lock() {
    if (!WorkerThread.isCurrent()) {
      super.lock();
      return;
    }
    for (long tries = 0; !tryLock(); tries++) {
      if (tries < SPINS) {
        Thread.onSpinWait();
      } else {
        LockSupport.parkNanos(PAUSE_NANOS);
      }
    }
  }
}
