package org.cuttle.internal.request;

import java.util.Arrays;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.function.IntConsumer;
import org.cuttle.internal.session.Circuits;

/**
 * The ages of one worker's requests whose replies have no memory yet, from which {@link Seniority}
 * learns which request is the oldest. An <i>age</i> is the time at which a request was made, so a
 * lower age is an older request. Only that worker may call it, except where a method says
 * otherwise.
 *
 * <p>Each connection has its own queues for handing requests to the worker, so the requests of
 * different connections do not reach the worker in the order in which they were made. A request
 * therefore gets its age on its caller's thread, and each depth of call has a heap of ages. The
 * heaps are arrays of numbers, so that a request costs no garbage and no GC barrier.
 */
public final class RequestAges {
  static final int NONE = -1;

  private static final int DEPTHS = Circuits.MAX_DEPTH + 1;
  private static final int FIRST_SLOTS = 16;

  private final AtomicLong latest = new AtomicLong(Long.MIN_VALUE);
  private final AtomicLongArray oldest = new AtomicLongArray(DEPTHS);
  private final IntConsumer onOldestGone;

  /** For each depth, the slots of its requests as a binary heap, and how many there are. */
  private final int[][] heaps = new int[DEPTHS][FIRST_SLOTS];

  private final int[] sizes = new int[DEPTHS];

  /** The age of the request in each slot. */
  private long[] ages = new long[FIRST_SLOTS];

  /** For each slot, its index in its heap. For a free slot, the next free slot. */
  private int[] indices = new int[FIRST_SLOTS];

  private int used;
  private int free = NONE;

  /**
   * Makes an empty set of ages. {@code onOldestGone} is given a depth whenever the oldest request
   * of that depth is removed.
   */
  RequestAges(IntConsumer onOldestGone) {
    this.onOldestGone = onOldestGone;
    for (int depth = 0; depth < DEPTHS; depth++) {
      oldest.set(depth, Long.MAX_VALUE);
    }
  }

  /**
   * Returns the age of a request that is made now. No two are equal, even if the clock is coarse.
   * Any thread may call it.
   */
  long stamp(long nowNanos) {
    return latest.accumulateAndGet(nowNanos, (last, now) -> Math.max(now, last + 1));
  }

  /** Adds a request, and returns its slot. */
  int add(int depth, long age) {
    if (sizes[depth] == heaps[depth].length) {
      heaps[depth] = Arrays.copyOf(heaps[depth], 2 * sizes[depth]);
    }
    int slot = takeSlot();
    ages[slot] = age;
    settle(depth, slot, sizes[depth]++);
    if (indices[slot] == 0) {
      oldest.lazySet(depth, age);
    }
    return slot;
  }

  void remove(int depth, int slot) {
    int[] heap = heaps[depth];
    int index = indices[slot];
    int last = heap[--sizes[depth]];
    if (last != slot) {
      settle(depth, last, index);
    }
    indices[slot] = free;
    free = slot;
    if (index == 0) {
      oldest.lazySet(depth, sizes[depth] == 0 ? Long.MAX_VALUE : ages[heap[0]]);
      onOldestGone.accept(depth);
    }
  }

  /**
   * Returns the age of the oldest request of a depth, or Long.MAX_VALUE if there is none. Any
   * thread may call it.
   */
  long oldest(int depth) {
    return oldest.get(depth);
  }

  /** Moves a slot up or down its heap, from the hole at {@code from} to where it belongs. */
  private void settle(int depth, int slot, int from) {
    int[] heap = heaps[depth];
    int size = sizes[depth];
    long age = ages[slot];
    int index = from;
    while (index > 0 && age < ages[heap[(index - 1) / 2]]) {
      place(heap, heap[(index - 1) / 2], index);
      index = (index - 1) / 2;
    }
    for (int child = 2 * index + 1; child < size; child = 2 * index + 1) {
      child += child + 1 < size && ages[heap[child + 1]] < ages[heap[child]] ? 1 : 0;
      if (ages[heap[child]] >= age) {
        break;
      }
      place(heap, heap[child], index);
      index = child;
    }
    place(heap, slot, index);
  }

  private void place(int[] heap, int slot, int index) {
    heap[index] = slot;
    indices[slot] = index;
  }

  private int takeSlot() {
    if (free != NONE) {
      int slot = free;
      free = indices[slot];
      return slot;
    }
    if (used == ages.length) {
      indices = Arrays.copyOf(indices, 2 * used);
      ages = Arrays.copyOf(ages, 2 * used);
    }
    return used++;
  }
}
