package org.cuttle;

import java.util.ArrayDeque;
import java.util.Iterator;
import org.jspecify.annotations.Nullable;

/**
 * Runs one connection's callbacks on an executor, one at a time. An urgent message passes other
 * messages, but no event. The connection's window bounds what can wait here.
 */
final class Mailbox {
  /** After this many urgent messages, one that is not gets its turn. */
  private static final int URGENT_BURST = 16;

  /** After this many callbacks the thread goes back to the executor, for other connections. */
  private static final int TURN = 256;

  private enum Kind {
    ORDINARY,
    URGENT,
    EVENT
  }

  private record Call(Runnable body, Kind kind) {}

  private final Callbacks callbacks;
  private final ArrayDeque<Call> urgent = new ArrayDeque<>(0);
  private final ArrayDeque<Call> ordinary = new ArrayDeque<>(0);

  /** Events in the ordinary queue. While there are any, urgent messages queue behind them. */
  private int events;

  private int urgentInARow;
  private boolean running;

  Mailbox(Callbacks callbacks) {
    this.callbacks = callbacks;
  }

  void addMessage(Runnable call, boolean isUrgent) {
    synchronized (this) {
      (isUrgent && events == 0 ? urgent : ordinary)
          .add(new Call(call, isUrgent ? Kind.URGENT : Kind.ORDINARY));
    }
    start();
  }

  void addEvent(Runnable call) {
    synchronized (this) {
      ordinary.add(new Call(call, Kind.EVENT));
      events++;
    }
    start();
  }

  void runApart(Runnable call) {
    callbacks.submit(call);
  }

  private void start() {
    synchronized (this) {
      if (running) {
        return;
      }
      running = true;
    }
    callbacks.submit(this::run);
  }

  private void run() {
    for (int i = 0; i < TURN; i++) {
      Call call = next();
      if (call == null) {
        return;
      }
      callbacks.guarded(call.body());
    }
    callbacks.submit(this::run);
  }

  private synchronized @Nullable Call next() {
    Call first = ordinary.peek();
    if (!urgent.isEmpty()
        && (first == null || first.kind() == Kind.EVENT || urgentInARow < URGENT_BURST)) {
      urgentInARow = Math.min(urgentInARow + 1, URGENT_BURST);
      return urgent.remove();
    }
    urgentInARow = 0;
    running = first != null;
    ordinary.poll();
    if (first != null && first.kind() == Kind.EVENT) {
      events--;
      promoteUrgent();
    }
    return first;
  }

  /** Lets the urgent messages that were behind an event pass everything up to the next. */
  private void promoteUrgent() {
    for (Iterator<Call> each = ordinary.iterator(); each.hasNext(); ) {
      Call call = each.next();
      if (call.kind() == Kind.EVENT) {
        return;
      }
      if (call.kind() == Kind.URGENT) {
        each.remove();
        urgent.add(call);
      }
    }
  }
}
