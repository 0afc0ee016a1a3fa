package org.cuttle.internal.connection;

import java.util.List;
import org.cuttle.internal.budget.Budget;
import org.cuttle.internal.session.MessageDescriptor;

/**
 * Takes room for one connection's messages in two throttles: that of its peer's type, and the
 * overall one.
 */
final class Throttles {
  private final List<Budget> budgets;
  private final Budget.Claim claim;

  /** How many of the budgets the waiting message has got through. Always taken in one order. */
  private int passed;

  Throttles(List<Budget> budgets, Runnable wake) {
    this.budgets = budgets;
    this.claim = new Budget.Claim(wake);
  }

  /** Takes room for a message, or has the worker woken to ask again for the same one. */
  boolean acquire(MessageDescriptor message) {
    for (; passed < budgets.size(); passed++) {
      if (!budgets.get(passed).acquire(message.payloadBytes(), claim)) {
        return false;
      }
    }
    passed = 0;
    return true;
  }

  /** Stops waiting for {@code message}. */
  void cancel(MessageDescriptor message) {
    budgets.get(passed).cancel(claim);
    while (passed > 0) {
      budgets.get(--passed).release(message.payloadBytes());
    }
  }

  /** Any thread may call it. */
  void release(MessageDescriptor message) {
    for (int i = 0; i < budgets.size(); i++) {
      budgets.get(i).release(message.payloadBytes());
    }
  }
}
