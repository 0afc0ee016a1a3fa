package org.cuttle.internal.request;

import java.util.Arrays;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.function.IntConsumer;
import org.cuttle.internal.session.Streams;

/**
 * The ages of one worker's requests whose replies have no memory yet, for each depth from the
 * oldest to the youngest. It is a linked list in arrays, so that a request costs it no garbage and
 * no GC barrier. Only that worker may call it, except where a method says otherwise.
 */
public final class RequestAges {
  static final int NONE = -1;

  /** The first slots are the heads of the lists, one for each depth. */
  private static final int HEADS = Streams.MAX_DEPTH + 1;

  private final AtomicLongArray oldest = new AtomicLongArray(HEADS);
  private final IntConsumer onOldestGone;
  private int[] previous = new int[4 * HEADS];
  private int[] next = new int[4 * HEADS];
  private long[] since = new long[4 * HEADS];
  private int used = HEADS;
  private int free = NONE;
  private long latest = Long.MIN_VALUE;

  /** Makes one that tells {@code onOldestGone} the depth whose oldest request has left. */
  RequestAges(IntConsumer onOldestGone) {
    this.onOldestGone = onOldestGone;
    for (int head = 0; head < HEADS; head++) {
      previous[head] = head;
      next[head] = head;
      since[head] = Long.MAX_VALUE;
      oldest.set(head, Long.MAX_VALUE);
    }
  }

  /** Returns the age of a request that was started then. It is later than all before it. */
  long stamp(long startNanos) {
    latest = Math.max(startNanos, latest + 1);
    return latest;
  }

  /** Adds the request that was stamped last, and returns its slot. */
  int add(int depth) {
    int slot = takeSlot();
    int last = previous[depth];
    since[slot] = latest;
    previous[slot] = last;
    next[slot] = depth;
    next[last] = slot;
    previous[depth] = slot;
    if (last == depth) {
      oldest.lazySet(depth, latest);
    }
    return slot;
  }

  void remove(int slot) {
    int before = previous[slot];
    int after = next[slot];
    next[before] = after;
    previous[after] = before;
    next[slot] = free;
    free = slot;
    if (before < HEADS) {
      oldest.lazySet(before, since[after]);
      onOldestGone.accept(before);
    }
  }

  /** Any thread may call it. */
  long oldest(int depth) {
    return oldest.get(depth);
  }

  private int takeSlot() {
    if (free != NONE) {
      int slot = free;
      free = next[slot];
      return slot;
    }
    if (used == since.length) {
      previous = Arrays.copyOf(previous, 2 * used);
      next = Arrays.copyOf(next, 2 * used);
      since = Arrays.copyOf(since, 2 * used);
    }
    return used++;
  }
}
