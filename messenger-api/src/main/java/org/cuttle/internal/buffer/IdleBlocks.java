package org.cuttle.internal.buffer;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A stack of free blocks of one size class, with the newest on top. Any thread may call it, and
 * none takes a lock.
 *
 * <p>{@code top} is only a hint. A race can leave a block above {@code top}, where {@link #pop}
 * does not look. The block is not lost: later pushes step over it and so raise {@code top} above
 * it, and {@link #removeIf} looks at every slot.
 */
final class IdleBlocks {
  private final AtomicReferenceArray<@Nullable Block> slots;
  private final AtomicInteger top = new AtomicInteger();

  IdleBlocks(int capacity) {
    slots = new AtomicReferenceArray<>(capacity);
  }

  /** Returns false if there is no room. */
  boolean push(Block block) {
    for (int at = top.getOpaque(); at < slots.length(); at++) {
      if (slots.getOpaque(at) == null && slots.compareAndSet(at, null, block)) {
        top.setOpaque(at + 1);
        return true;
      }
    }
    return false;
  }

  @Nullable Block pop() {
    for (int at = top.getOpaque() - 1; at >= 0; at--) {
      Block block = slots.getOpaque(at) == null ? null : slots.getAndSet(at, null);
      if (block != null) {
        top.setOpaque(at);
        return block;
      }
    }
    top.setOpaque(0);
    return null;
  }

  int count(Predicate<Block> counted) {
    int count = 0;
    for (int at = 0; at < slots.length(); at++) {
      Block block = slots.get(at);
      count += block != null && counted.test(block) ? 1 : 0;
    }
    return count;
  }

  /** Passes the blocks that are {@code unwanted} to {@code removed}. */
  void removeIf(Predicate<Block> unwanted, Consumer<Block> removed) {
    int end = 0;
    for (int at = 0; at < slots.length(); at++) {
      Block block = slots.get(at);
      if (block != null && unwanted.test(block) && slots.compareAndSet(at, block, null)) {
        removed.accept(block);
      } else if (block != null) {
        end = at + 1;
      }
    }
    top.setOpaque(end);
  }
}
