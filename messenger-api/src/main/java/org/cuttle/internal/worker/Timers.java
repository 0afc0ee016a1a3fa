package org.cuttle.internal.worker;

import java.util.ArrayList;
import java.util.List;

/**
 * A worker's timers, in a binary heap. Each timer knows its slot in the heap, so it can be
 * cancelled without a search. Unlike a timer wheel, a heap knows the next deadline, so an idle
 * worker sleeps until exactly then. Only its worker may use it.
 */
final class Timers {
  private final List<Timer> heap = new ArrayList<>();

  /** That of the heap's root. Every pass asks for it. */
  private long nextDeadlineNanos = Timer.NEVER;

  long nextDeadlineNanos() {
    return nextDeadlineNanos;
  }

  int expire(long nowNanos, int budget) {
    int fired = 0;
    for (; fired < budget && nextDeadlineNanos <= nowNanos; fired++) {
      Timer timer = heap.get(0);
      remove(timer);
      timer.action.run();
    }
    return fired;
  }

  void add(Timer timer) {
    heap.add(timer);
    settle(timer, heap.size() - 1);
  }

  void remove(Timer timer) {
    assert heap.get(timer.slot) == timer;
    Timer last = heap.removeLast();
    if (last != timer) {
      settle(last, timer.slot);
    } else if (heap.isEmpty()) {
      nextDeadlineNanos = Timer.NEVER;
    }
    timer.slot = -1;
    timer.deadlineNanos = Timer.NEVER;
  }

  /** Moves {@code timer} up or down from the hole at {@code from} to where it belongs. */
  private void settle(Timer timer, int from) {
    int slot = from;
    while (slot > 0 && timer.deadlineNanos < heap.get((slot - 1) / 2).deadlineNanos) {
      place(heap.get((slot - 1) / 2), slot);
      slot = (slot - 1) / 2;
    }
    for (int child = 2 * slot + 1; child < heap.size(); child = 2 * slot + 1) {
      if (child + 1 < heap.size()
          && heap.get(child + 1).deadlineNanos < heap.get(child).deadlineNanos) {
        child++;
      }
      if (heap.get(child).deadlineNanos >= timer.deadlineNanos) {
        break;
      }
      place(heap.get(child), slot);
      slot = child;
    }
    place(timer, slot);
  }

  private void place(Timer timer, int slot) {
    heap.set(slot, timer);
    timer.slot = slot;
    if (slot == 0) {
      nextDeadlineNanos = timer.deadlineNanos;
    }
  }
}
