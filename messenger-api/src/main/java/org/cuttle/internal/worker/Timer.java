package org.cuttle.internal.worker;

/**
 * An action that a worker runs at a set time. The timer can be set again and again, and only its
 * worker may use it.
 */
public final class Timer {
  public static final long NEVER = Long.MAX_VALUE;

  private final Timers timers;
  final Runnable action;
  long deadlineNanos = NEVER;
  int slot = -1;

  Timer(Timers timers, Runnable action) {
    this.timers = timers;
    this.action = action;
  }

  /** Sets or moves the time. */
  public void fireAt(long nanos) {
    cancel();
    if (nanos != NEVER) {
      deadlineNanos = nanos;
      timers.add(this);
    }
  }

  /** Brings the time forward, if need be. */
  public void fireBy(long nanos) {
    if (nanos < deadlineNanos) {
      fireAt(nanos);
    }
  }

  public void cancel() {
    if (slot >= 0) {
      timers.remove(this);
    }
  }
}
