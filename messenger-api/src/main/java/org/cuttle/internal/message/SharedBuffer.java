package org.cuttle.internal.message;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.cuttle.DataBuffer;
import org.cuttle.internal.buffer.Block;
import org.cuttle.memory.LeakDetector;
import org.jspecify.annotations.Nullable;

/** What stands behind a {@link DataBuffer}: one reference to a block. Any thread may use it. */
public final class SharedBuffer implements DataBuffer {
  private final Block block;
  private final int length;
  private final CloseGuard guard = new CloseGuard("buffer");

  private SharedBuffer(Block block, int length) {
    this.block = block;
    this.length = length;
  }

  /** Returns a new buffer, which takes over the caller's reference to {@code block}. */
  public static DataBuffer of(Block block, int length, @Nullable LeakDetector leaks) {
    SharedBuffer buffer = new SharedBuffer(block, length);
    return buffer.guard.watch(buffer, leaks);
  }

  /** Returns a buffer's block, or throws if the buffer has been closed. */
  public static Block blockOf(DataBuffer buffer) {
    return ((SharedBuffer) buffer).block();
  }

  @Override
  public int length() {
    return length;
  }

  @Override
  public ByteBuffer asByteBuffer() {
    return block().bytes().slice(0, length).order(LITTLE_ENDIAN);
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
}
