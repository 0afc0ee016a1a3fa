package org.cuttle.internal.worker;

import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * Asks a worker to run an action. Any thread may raise it. Raises before the action starts count as
 * one, so raising can neither fail nor allocate.
 */
public final class Signal {
  private final Worker worker;
  private final Runnable action;
  private final AtomicBoolean raised = new AtomicBoolean();
  @Nullable Signal next;

  Signal(Worker worker, Runnable action) {
    this.worker = worker;
    this.action = action;
  }

  public void raise() {
    if (!raised.get() && raised.compareAndSet(false, true)) {
      worker.push(this);
    }
  }

  void run() {
    next = null;
    raised.set(false);
    action.run();
  }
}
