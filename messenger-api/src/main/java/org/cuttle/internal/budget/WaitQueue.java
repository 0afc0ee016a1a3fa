package org.cuttle.internal.budget;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A queue of the parties that wait for room, sorted by {@link Claimant#order}. Every wait for
 * memory, for a throttle or for a send queue is in one of these. It is a binary heap whose members
 * know their slots, so any member can be removed without a search. It makes no garbage. Its owner's
 * lock guards it.
 */
public final class WaitQueue<T extends Claimant> {
  private final ArrayList<T> heap = new ArrayList<>(0);

  public boolean isEmpty() {
    return heap.isEmpty();
  }

  public int size() {
    return heap.size();
  }

  public @Nullable T first() {
    return heap.isEmpty() ? null : heap.getFirst();
  }

  public boolean contains(T waiter) {
    return waiter.slot >= 0 && waiter.slot < heap.size() && heap.get(waiter.slot) == waiter;
  }

  public void add(T waiter) {
    assert waiter.slot < 0 : "it is waiting already";
    heap.add(waiter);
    settle(waiter, heap.size() - 1);
  }

  /** Returns whether the waiter was here. */
  public boolean remove(T waiter) {
    if (!contains(waiter)) {
      return false;
    }
    T last = heap.removeLast();
    if (last != waiter) {
      settle(last, waiter.slot);
    }
    waiter.slot = -1;
    return true;
  }

  /** Returns those that are {@code wanted}, in no order. */
  public List<T> find(Predicate<T> wanted) {
    return heap.stream().filter(wanted).toList();
  }

  /** Moves a waiter up or down, from the hole at {@code from} to where it belongs. */
  private void settle(T waiter, int from) {
    int slot = from;
    while (slot > 0 && waiter.order < heap.get((slot - 1) / 2).order) {
      place(heap.get((slot - 1) / 2), slot);
      slot = (slot - 1) / 2;
    }
    for (int child = 2 * slot + 1; child < heap.size(); child = 2 * slot + 1) {
      if (child + 1 < heap.size() && heap.get(child + 1).order < heap.get(child).order) {
        child++;
      }
      if (heap.get(child).order >= waiter.order) {
        break;
      }
      place(heap.get(child), slot);
      slot = child;
    }
    place(waiter, slot);
  }

  private void place(T waiter, int slot) {
    heap.set(slot, waiter);
    waiter.slot = slot;
  }
}
