package org.cuttle.internal.message;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNull;

import java.nio.ByteBuffer;
import org.cuttle.internal.budget.QueueAccount;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.Span;
import org.cuttle.internal.frame.Bundle;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a received message's bytes valid after the buffer that they arrived in has been reused.
 * Bytes that lie in a reference-counted block are shared, and any others are copied. It has no
 * state, so any thread may call it.
 */
public final class KeptBytes {
  /** About what the objects that describe a block take on the heap. */
  public static final int BLOCK_OVERHEAD_BYTES = 200;

  /** Up to this size, a copy on the heap costs less than those objects. */
  private static final int MAX_HEAP_BYTES = Bundle.MAX_MESSAGE_BYTES;

  private KeptBytes() {}

  /** Points {@code to} at bytes that last, and returns the memory that they take. */
  public static int keep(Span from, Span to, Allocator pool) {
    int length = from.length();
    if (length == 0) {
      return 0;
    }
    if (isShared(from)) {
      Block shared = requireNonNull(from.block()).retain();
      to.set(from);
      return BLOCK_OVERHEAD_BYTES + QueueAccount.costOf(shared, length);
    }
    if (from.block() == null && from.mayBeShared()) {
      Block list = from.shareOrCopy(pool);
      to.set(list, 0, length);
      to.takeChecksumOf(from);
      return BLOCK_OVERHEAD_BYTES + QueueAccount.costOf(list, length);
    }
    Block block = length > MAX_HEAP_BYTES ? tryTake(pool, length) : null;
    if (block != null) {
      to.set(block, 0, length);
    } else {
      to.set(ByteBuffer.allocate(length).order(LITTLE_ENDIAN), 0, length);
    }
    from.copyTo(to.buffer(), 0);
    to.takeChecksumOf(from);
    return block != null ? BLOCK_OVERHEAD_BYTES + block.capacity() : length;
  }

  /** Returns null if the process is out of off-heap memory. The heap may still have some. */
  public static @Nullable Block tryTake(Allocator pool, int bytes) {
    try {
      return pool.take(bytes);
    } catch (OutOfMemoryError e) {
      return null;
    }
  }

  public static boolean isShared(Span bytes) {
    Block block = bytes.block();
    return block != null && !block.isBorrowed();
  }

  public static void release(Span bytes) {
    Block block = bytes.block();
    if (block != null) {
      block.release();
    }
  }
}
