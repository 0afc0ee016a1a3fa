package org.cuttle;

import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;

/** Timed waits on a monitor. */
final class Waits {
  private Waits() {}

  /** Waits on {@code monitor}, which the caller holds. Returns false if the time runs out first. */
  static boolean until(Object monitor, long timeoutNanos, BooleanSupplier condition)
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
}
