package org.cuttle.internal.runtime;

import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Lets a virtual thread wait for a worker without setting a timer of its own, because such a timer
 * would wake the JDK scheduler's timer thread for every call. Any thread may call it.
 *
 * <p>The waiting thread parks with no time-out, and the worker usually wakes it soon. If the thread
 * is still waiting after a whole tick, the watchdog wakes it, and the thread then waits on with a
 * time-out of its own. So a call's time-out holds even while a callback blocks the worker.
 */
public final class Watchdog {
  /**
   * The time between ticks. A thread whose time-out is only a few ticks long must not use the
   * watchdog, and parks with a time-out from the start.
   */
  public static final long TICK_NANOS = 10_000_000;

  /** One thread's wait. */
  public static final class Wait {
    private final Thread thread = Thread.currentThread();
    private volatile boolean over;
    private @Nullable Wait next;

    public boolean isOver() {
      return over;
    }

    /** Ends the wait, and wakes its thread. Any thread may call it, even before the wait begins. */
    public void end() {
      if (!over) {
        over = true;
        LockSupport.unpark(thread);
      }
    }
  }

  private final AtomicReference<@Nullable Wait> waits = new AtomicReference<>();
  private final AtomicBoolean ticking = new AtomicBoolean();

  /** Returns when the wait is ended, which happens within about two ticks. */
  public void await(Wait wait) throws InterruptedException {
    do {
      wait.next = waits.get();
    } while (!waits.compareAndSet(wait.next, wait));
    if (!ticking.get() && ticking.compareAndSet(false, true)) {
      try {
        Thread.startVirtualThread(this::tick);
      } catch (OutOfMemoryError e) {
        ticking.set(false);
        endAll(waits.getAndSet(null));
      }
    }
    while (!wait.over) {
      LockSupport.park(this);
      if (Thread.interrupted()) {
        throw new InterruptedException();
      }
    }
  }

  private void tick() {
    Wait aging = null;
    try {
      do {
        LockSupport.parkNanos(TICK_NANOS);
        endAll(aging);
        aging = waits.getAndSet(null);
      } while (aging != null);
    } finally {
      endAll(aging);
      ticking.set(false);
      // Waiters that came just now saw the flag still set, and so started no new ticking thread.
      endAll(waits.getAndSet(null));
    }
  }

  private static void endAll(@Nullable Wait first) {
    for (Wait wait = first; wait != null; wait = wait.next) {
      wait.end();
    }
  }
}
