package org.cuttle.internal.buffer;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Free blocks of one size class, newest on top. Any thread may call it, and none takes a lock.
 *
 * <p>{@code top} is only a hint. A race can leave a block above it, where {@link #pop} does not
 * look; later pushes pass over that block and so uncover it, and {@link #removeIf} looks
 * everywhere.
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
