package org.cuttle.internal.worker;

import java.util.concurrent.atomic.AtomicIntegerFieldUpdater;
import org.jspecify.annotations.Nullable;

/**
 * Asks a worker to run an action. Any thread may raise it. Raising it again before the action has
 * started changes nothing, so raising can neither fail nor allocate.
 */
public final class Signal {
  private static final AtomicIntegerFieldUpdater<Signal> RAISED =
      AtomicIntegerFieldUpdater.newUpdater(Signal.class, "raised");

  private final Worker worker;
  private final Runnable action;
  private volatile int raised;
  @Nullable Signal next;

  Signal(Worker worker, Runnable action) {
    this.worker = worker;
    this.action = action;
  }

  public void raise() {
    if (raised == 0 && RAISED.compareAndSet(this, 0, 1)) {
      worker.push(this);
    }
  }

  /** Returns whether it has been raised since its action last started. */
  public boolean isRaised() {
    return raised != 0;
  }

  void run() {
    next = null;
    raised = 0;
    action.run();
  }
}
