package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.cuttle.buffer.Block;
import org.cuttle.transport.BulkRegion;

/**
 * Long-lived memory of the application's own, from {@link Messenger#register}. An RDMA device reads
 * and writes it in place: when it is lent, and through its slices. Any thread may call it.
 */
public final class RegisteredMemory implements AutoCloseable {
  private final Engine engine;
  private final BulkRegion region;
  private final Closing closing;

  @SuppressWarnings("NullAway") // Leak detection only watches this reference.
  RegisteredMemory(Engine engine, MemorySegment memory) {
    this.engine = engine;
    this.region = engine.registry.add(memory);
    this.closing = new Closing(engine, this, "registration");
  }

  /**
   * Returns a part of the memory as a buffer.
   *
   * @param released runs, on any thread, once the buffer is closed and no message or device has it.
   *     Only then may those bytes be used for something else. It must not block.
   */
  public DataBuffer slice(long offset, int length, Runnable released) {
    requireNonNull(released);
    closing.checkOpen();
    ByteBuffer bytes = region.memory().asSlice(offset, length).asByteBuffer();
    return new DataBuffer(
        engine, Block.wrap(bytes, region, () -> engine.guarded(released)), length);
  }

  /**
   * Deregisters the memory, after any transfer that is under way. Its slices go on working, with
   * copies.
   */
  @Override
  public void close() {
    closing.close();
    engine.registry.remove(region);
  }
}
