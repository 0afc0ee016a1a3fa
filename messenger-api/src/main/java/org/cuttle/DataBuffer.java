package org.cuttle;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.runtime.CloseGuard;
import org.cuttle.memory.LeakDetector;
import org.jspecify.annotations.Nullable;

/**
 * Off-heap memory for one message's data, which an RDMA device can reach with no copy. It comes
 * from {@link Messenger#allocate} or {@link RegisteredMemory#slice}. Send it with {@link
 * Envelope#share}, or have data land in it through a {@link Placement} or a request.
 *
 * <p>Any thread may use it, and its owner must close it once. Each message that uses it has a
 * reference of its own, so it may be closed as soon as it is sent.
 */
public final class DataBuffer implements AutoCloseable {
  private final Block block;
  private final int length;
  private final CloseGuard guard = new CloseGuard("buffer");

  private DataBuffer(Block block, int length) {
    this.block = block;
    this.length = length;
  }

  /** Takes over a reference. */
  static DataBuffer of(Block block, int length, @Nullable LeakDetector leaks) {
    DataBuffer buffer = new DataBuffer(block, length);
    return buffer.guard.watch(buffer, leaks);
  }

  /** Returns the number of bytes. */
  public int length() {
    return length;
  }

  /** Returns a new raw, little-endian view. After a close it shows other bytes, or throws. */
  public ByteBuffer asByteBuffer() {
    return block().bytes().slice(0, length).order(LITTLE_ENDIAN);
  }

  /** Returns a raw view. After a close it shows other bytes, or throws. */
  public MemorySegment asSegment() {
    return MemorySegment.ofBuffer(asByteBuffer());
  }

  /** Drops this reference. Closing it twice throws {@link IllegalStateException}. */
  @Override
  public void close() {
    guard.close();
    block.release();
  }

  Block block() {
    guard.checkOpen();
    return block;
  }
}
