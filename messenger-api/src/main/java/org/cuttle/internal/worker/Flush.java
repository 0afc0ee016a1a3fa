package org.cuttle.internal.worker;

import java.util.Queue;

/**
 * An action that is put off to the end of the worker's pass, so that many writes become one. Only
 * that worker may request it.
 */
public final class Flush {
  private final Queue<Flush> due;
  private final Runnable action;
  private boolean requested;

  Flush(Queue<Flush> due, Runnable action) {
    this.due = due;
    this.action = action;
  }

  public void request() {
    if (!requested) {
      requested = true;
      due.add(this);
    }
  }

  void run() {
    requested = false;
    action.run();
  }
}
