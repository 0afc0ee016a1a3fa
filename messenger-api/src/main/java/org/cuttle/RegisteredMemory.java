package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.connection.AsyncConnection;
import org.cuttle.internal.engine.Engine;
import org.cuttle.internal.message.CloseGuard;
import org.cuttle.internal.message.SharedBuffer;
import org.cuttle.internal.region.Publications;
import org.cuttle.internal.region.RangeList;
import org.cuttle.internal.runtime.Callbacks;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.transport.BulkRegion;

/**
 * Long-lived memory of the application's own, from {@link Messenger#register} or {@link
 * Messenger#allocateRegistered}. An RDMA device reads and writes this memory in place, with no
 * copy. That applies when you {@linkplain Connection#lend lend} part of it, when a message uses one
 * of its {@linkplain #slice slices}, and in {@link Connection#get} and {@link Connection#put}. Any
 * thread may call it.
 */
public final class RegisteredMemory implements AutoCloseable {
  private final MessengerContext context;
  private final Publications publications;
  private final BulkRegion region;
  private final CloseGuard guard = new CloseGuard("registration");

  private RegisteredMemory(Engine engine, BulkRegion region) {
    this.context = engine.context();
    this.publications = engine.publications();
    this.region = region;
  }

  static RegisteredMemory of(Engine engine, BulkRegion region) {
    RegisteredMemory made = new RegisteredMemory(engine, region);
    return made.guard.watch(made, engine.context().leaks());
  }

  /**
   * Returns the memory. If it came from {@link Messenger#allocateRegistered}, it must not be used
   * after {@link #close}.
   */
  public MemorySegment asSegment() {
    return region.memory();
  }

  /**
   * Returns a part of the memory as a buffer.
   *
   * @param released runs, on any thread, once the buffer is closed and no message or device has it.
   *     Only then may those bytes be used for something else. The callback must not block.
   */
  public DataBuffer slice(long offset, int length, Runnable released) {
    requireNonNull(released);
    guard.checkOpen();
    ByteBuffer bytes = region.memory().asSlice(offset, length).asByteBuffer();
    if (!region.tryRetain()) {
      throw new IllegalStateException("This registration has been closed");
    }
    Runnable end =
        () -> {
          region.release();
          Callbacks.run(released, context.warnings());
        };
    return SharedBuffer.of(Block.wrap(bytes, region, end), length, context.leaks());
  }

  /** As {@link #publish(Connection, long, long, PublishedRegion.Access)}, for all of the memory. */
  public PublishedRegion publish(Connection peer, PublishedRegion.Access access) {
    return publish(peer, 0, region.memory().byteSize(), access);
  }

  /**
   * Lets one peer read a range of the memory with {@link Connection#get}, write to it with {@link
   * Connection#put}, or both. Send the region's {@linkplain PublishedRegion#handle handle} to that
   * peer. The peer may use any of its lanes. The same bytes can be published any number of times,
   * to one peer or to many. If the connection has ended, the region is revoked from the start.
   *
   * @throws IllegalStateException if the messenger has 65,536 regions that have not been revoked
   */
  public PublishedRegion publish(
      Connection peer, long offset, long length, PublishedRegion.Access access) {
    guard.checkOpen();
    if (peer.messenger() != context.owner()) {
      throw new IllegalArgumentException(peer + " is another messenger's connection");
    }
    return publications.publish(((AsyncConnection) peer).status, region, offset, length, access);
  }

  /** Returns an empty batch, whose local ranges lie in this memory. */
  public Batch newBatch() {
    guard.checkOpen();
    return new RangeList(region, guard);
  }

  /**
   * Revokes the regions that were published from this memory. The memory is deregistered once those
   * regions, its slices and its batches have all ended. This method does not wait for that.
   */
  @Override
  public void close() {
    guard.close();
    publications.revokeAllOf(region);
    context.registry().remove(region);
  }
}
