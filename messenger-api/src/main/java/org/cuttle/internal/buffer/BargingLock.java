package org.cuttle.internal.buffer;

import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * A lock for which a worker never queues behind the application's threads. While a lock is held for
 * long, thousands of application threads can queue for it, and each of them passes it on only after
 * a scheduler has run that thread. A worker at the end of such a queue would send nothing for
 * seconds, and its peers would fail its links. So a worker stays out of the queue, and polls until
 * it finds the lock free.
 *
 * <p>All other threads sleep in the queue. If hundreds of them polled, they would leave no
 * processor time for the thread that holds the lock.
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
