package org.cuttle.internal.runtime;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;

/** Helpers for waiting with a time-out. Any thread that may block can call them. */
public final class Waits {
  /**
   * After a cancel, a link or a device stops writing to the application's memory well within this
   * time, unless a callback is blocking the worker that has to stop the transfer.
   */
  private static final long LANDING_NANOS = 5_000_000_000L;

  private Waits() {}

  /** Waits on {@code monitor}, which the caller holds. Returns false if the time runs out first. */
  public static boolean until(Object monitor, long timeoutNanos, BooleanSupplier condition)
      throws InterruptedException {
    long start = System.nanoTime();
    while (!condition.getAsBoolean()) {
      long left = timeoutNanos - (System.nanoTime() - start);
      if (left <= 0) {
        return false;
      }
      TimeUnit.NANOSECONDS.timedWait(monitor, left);
    }
    return true;
  }

  /**
   * Waits until {@code stopped} says that a cancelled transfer no longer writes to the
   * application's memory. The wait goes on through interrupts, and lasts at most {@link
   * #LANDING_NANOS}.
   */
  public static void forLandingToStop(CountDownLatch stopped) {
    uninterruptibly(
        LANDING_NANOS,
        nanos -> {
          var _ = stopped.await(nanos, TimeUnit.NANOSECONDS);
        });
  }

  /** A wait that returns within the time that it is given. */
  public interface Wait {
    void await(long timeoutNanos) throws InterruptedException;
  }

  /** Waits through any interrupts, and then leaves the thread interrupted if it was. */
  public static void uninterruptibly(long timeoutNanos, Wait wait) {
    long start = System.nanoTime();
    boolean interrupted = false;
    while (true) {
      try {
        wait.await(timeoutNanos - (System.nanoTime() - start));
        break;
      } catch (InterruptedException e) {
        interrupted = true;
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }
}
