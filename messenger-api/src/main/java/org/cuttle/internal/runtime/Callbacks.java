package org.cuttle.internal.runtime;

import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.telemetry.Warnings;

/**
 * Keeps the application's code from harming the engine, whether it throws or leaves its thread
 * interrupted. Any thread may call it.
 */
public final class Callbacks {
  private Callbacks() {}

  /** Runs a task of the application's, and logs whatever it throws. */
  public static void run(Runnable task, Warnings warnings) {
    try {
      task.run();
    } catch (Throwable e) {
      warnings.warn(Warning.CALLBACK_THREW, "A task threw", e);
    }
  }

  /** Call it after each callback, since an interrupt left set would fail the next one's I/O. */
  public static void clearInterrupt() {
    var _ = Thread.interrupted();
  }
}
