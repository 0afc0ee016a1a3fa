package org.cuttle.internal.message;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.List;
import org.cuttle.DataBuffer;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.BlockList;
import org.cuttle.internal.buffer.RefCount;
import org.cuttle.internal.buffer.Span;
import org.cuttle.memory.LeakDetector;
import org.jspecify.annotations.Nullable;

/**
 * The implementation of {@link DataBuffer}. It owns one reference to a block, and releases that
 * reference when it is closed. A message shares the block by taking a reference of its own. Any
 * thread may use it.
 */
public final class SharedBuffer implements DataBuffer {
  private final Block block;
  private final int length;

  /** False if any of the memory is read-only, or is a copy of what the application gave. */
  private final boolean takesData;

  private final CloseGuard guard = new CloseGuard("buffer");

  private SharedBuffer(Block block, int length, boolean takesData) {
    this.block = block;
    this.length = length;
    this.takesData = takesData;
  }

  /** Returns a new buffer, which takes over the caller's reference to {@code block}. */
  public static DataBuffer of(Block block, int length, @Nullable LeakDetector leaks) {
    return new SharedBuffer(block, length, true).watch(leaks);
  }

  /** Returns a buffer of the bytes of {@code buffers}, with a reference of its own to each. */
  public static DataBuffer concat(List<DataBuffer> buffers, @Nullable LeakDetector leaks) {
    BlockList list = new BlockList();
    boolean takesData = true;
    try {
      for (DataBuffer buffer : buffers) {
        list.add(blockOf(buffer), 0, buffer.length());
        takesData &= ((SharedBuffer) buffer).takesData;
      }
    } catch (RuntimeException | Error e) {
      list.release();
      throw e;
    }
    Block whole = list.toBlock();
    return new SharedBuffer(whole, whole.capacity(), takesData).watch(leaks);
  }

  /**
   * Returns a buffer of the remaining bytes of the application's {@code parts}. A part that a
   * worker cannot safely read is copied. If this throws, {@code released} never runs.
   */
  public static DataBuffer wrap(
      ByteBuffer[] parts, Runnable released, Allocator pool, @Nullable LeakDetector leaks) {
    // The buffer has one reference, and so has each part that is not copied. A part can outlive the
    // buffer, because a message that shares a list refers to the list's parts.
    RefCount users = new RefCount(1);
    Runnable leave =
        () -> {
          if (users.release()) {
            released.run();
          }
        };
    BlockList list = new BlockList();
    boolean takesData = true;
    try {
      for (ByteBuffer part : parts) {
        Span bytes = new Span();
        bytes.set(part, part.position(), part.remaining());
        boolean isShared = OutgoingMessage.lendable(part, bytes) != null && users.tryRetain();
        Block block = isShared ? Block.wrap(part.slice(), null, leave) : bytes.shareOrCopy(pool);
        try {
          list.add(block, 0, bytes.length());
        } finally {
          block.release();
        }
        takesData &= bytes.length() == 0 || (isShared && !part.isReadOnly());
      }
    } catch (RuntimeException | Error e) {
      list.release();
      throw e;
    }
    Block whole = list.toBlock(leave);
    return new SharedBuffer(whole, whole.capacity(), takesData).watch(leaks);
  }

  /** Returns a buffer's block, or throws if the buffer has been closed. */
  public static Block blockOf(DataBuffer buffer) {
    return ((SharedBuffer) buffer).block();
  }

  /** As {@link #blockOf}, for a buffer that data is to land in. */
  public static Block destinationOf(DataBuffer buffer) {
    if (!((SharedBuffer) buffer).takesData) {
      throw new IllegalArgumentException(
          "No data can land in this buffer, because it wraps memory that is read-only, on the heap, confined to a thread, or a mapped file.");
    }
    return blockOf(buffer);
  }

  @Override
  public int length() {
    return length;
  }

  @Override
  public ByteBuffer asByteBuffer() {
    ByteBuffer view = block().slice(0, length);
    if (view == null) {
      throw new IllegalStateException(
          "This buffer has several parts, so it has no single view. Use those of its parts.");
    }
    return view.order(LITTLE_ENDIAN);
  }

  @Override
  public MemorySegment asSegment() {
    return MemorySegment.ofBuffer(asByteBuffer());
  }

  @Override
  public void close() {
    guard.close();
    block.release();
  }

  Block block() {
    guard.checkOpen();
    return block;
  }

  private DataBuffer watch(@Nullable LeakDetector leaks) {
    return guard.watch(this, leaks);
  }
}
