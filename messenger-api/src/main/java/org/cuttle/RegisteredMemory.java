package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.message.CloseGuard;
import org.cuttle.internal.message.SharedBuffer;
import org.cuttle.internal.runtime.Callbacks;
import org.cuttle.internal.runtime.MemoryRegistry;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.transport.BulkRegion;

/**
 * Long-lived memory of the application's own, from {@link Messenger#register}. An RDMA device reads
 * and writes it in place: when it is lent, and through its slices. Any thread may call it.
 */
public final class RegisteredMemory implements AutoCloseable {
  private final MessengerContext context;
  private final MemoryRegistry registry;
  private final BulkRegion region;
  private final CloseGuard guard = new CloseGuard("registration");

  private RegisteredMemory(MessengerContext context, MemoryRegistry registry, BulkRegion region) {
    this.context = context;
    this.registry = registry;
    this.region = region;
  }

  static RegisteredMemory of(
      MessengerContext context, MemoryRegistry registry, MemorySegment memory) {
    RegisteredMemory made = new RegisteredMemory(context, registry, registry.add(memory));
    return made.guard.watch(made, context.leaks());
  }

  /**
   * Returns a part of the memory as a buffer.
   *
   * @param released runs, on any thread, once the buffer is closed and no message or device has it.
   *     Only then may those bytes be used for something else. It must not block.
   */
  public DataBuffer slice(long offset, int length, Runnable released) {
    requireNonNull(released);
    guard.checkOpen();
    ByteBuffer bytes = region.memory().asSlice(offset, length).asByteBuffer();
    return SharedBuffer.of(
        Block.wrap(bytes, region, () -> Callbacks.run(released, context.warnings())),
        length,
        context.leaks());
  }

  /**
   * Deregisters the memory, after any transfer that is under way. Its slices go on working, with
   * copies.
   */
  @Override
  public void close() {
    guard.close();
    registry.remove(region);
  }
}
