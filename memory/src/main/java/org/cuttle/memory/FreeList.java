package org.cuttle.memory;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;

/**
 * A lock-free stack of chunk indices. Any thread may call it. Last in, first out, so that the chunk
 * taken is the one most likely to be in cache.
 */
final class FreeList {
  static final int END = -1;

  private static final VarHandle LONGS = MethodHandles.arrayElementVarHandle(long[].class);

  /** The top has a cache line to itself, in the middle of its array. */
  private static final int TOP = 8;

  /**
   * The element at {@link #TOP} has the index of the first free chunk in its low 32 bits. Its high
   * 32 bits count changes, so that a compare-and-set fails even if the same index is on top again
   * (the ABA problem).
   */
  private final long[] top = new long[2 * TOP];

  /**
   * For each free chunk, the index of the next one in the low 32 bits, and the length of the list
   * from this chunk on in the high 32 bits.
   */
  private final long[] links;

  FreeList(int count) {
    links = new long[count];
    for (int i = 0; i < count; i++) {
      links[i] = pack(count - i, i + 1 < count ? i + 1 : END);
    }
  }

  int size() {
    while (true) {
      long seen = top();
      int size = depth((int) seen);
      VarHandle.loadLoadFence();
      if (seen == top()) {
        return size;
      }
    }
  }

  /**
   * Takes {@code count} chunks or none. Returns the first, or END; {@link #next} gives the rest.
   */
  int pop(int count) {
    while (true) {
      long seen = top();
      int rest = (int) seen;
      int found = 0;
      for (; found < count && rest != END; found++) {
        rest = next(rest);
      }
      // Even a refusal is checked against the top: the walk may have followed stale links.
      if (swap(seen, found == count ? rest : (int) seen)) {
        return found == count ? (int) seen : END;
      }
    }
  }

  int next(int index) {
    return (int) links[index];
  }

  /** Puts {@code index} in front of a private chain that will be pushed as one. */
  void chain(int index, int next) {
    links[index] = pack(0, next);
  }

  /** Gives back {@code count} chunks: {@code first}, and those chained behind it. */
  void push(int first, int count) {
    while (true) {
      long seen = top();
      int below = depth((int) seen);
      int index = first;
      for (int left = count; left > 1; left--) {
        int next = next(index);
        links[index] = pack(below + left, next);
        index = next;
      }
      links[index] = pack(below + 1, (int) seen);
      if (swap(seen, first)) {
        return;
      }
    }
  }

  private int depth(int index) {
    return index == END ? 0 : (int) (links[index] >>> 32);
  }

  private long top() {
    return (long) LONGS.getVolatile(top, TOP);
  }

  private boolean swap(long seen, int index) {
    return LONGS.compareAndSet(top, TOP, seen, pack((int) (seen >>> 32) + 1, index));
  }

  private static long pack(int high, int low) {
    return (long) high << 32 | Integer.toUnsignedLong(low);
  }
}
