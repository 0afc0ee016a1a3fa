package org.cuttle.internal.runtime;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.stream.Stream;
import org.cuttle.transport.BulkRegion;
import org.jspecify.annotations.Nullable;

/** The memory that the application has registered with one messenger. Any thread may call it. */
public final class MemoryRegistry {
  public static final int MAX_REGIONS = 1024;

  /**
   * The scopes of memory that the application cannot free. A device that wrote to freed memory
   * would crash the JVM.
   */
  private static final List<Class<?>> LASTING_SCOPES =
      List.of(
          Arena.global().scope().getClass(),
          Arena.ofAuto().scope().getClass(),
          MemorySegment.ofBuffer(ByteBuffer.allocateDirect(1)).scope().getClass());

  private volatile BulkRegion[] regions = {};

  public BulkRegion add(MemorySegment memory) {
    if (memory.isMapped()) {
      throw new IllegalArgumentException(
          "A mapped file cannot be registered. Registered memory is checksummed in place, which"
              + " would crash the JVM if the file were truncated or its disk failed. Pass slices"
              + " of the mapping to Envelope.data, which copies them safely, or read the file into"
              + " a buffer from Messenger.allocate and share that.");
    }
    if (memory.byteSize() == 0) {
      throw new IllegalArgumentException("An empty segment cannot be registered.");
    }
    if (!memory.isNative()
        || memory.isReadOnly()
        || !LASTING_SCOPES.contains(memory.scope().getClass())) {
      throw new IllegalArgumentException(
          "Only writable off-heap memory that cannot be freed early can be registered: take it from Arena.ofAuto(), Arena.global() or ByteBuffer.allocateDirect().");
    }
    return add(new BulkRegion(memory));
  }

  /** Adds memory that Cuttle has allocated for the application, and takes over its reference. */
  public synchronized BulkRegion add(BulkRegion added) {
    if (regions.length == MAX_REGIONS) {
      added.release();
      throw new IllegalStateException(
          "A messenger takes at most %d registrations. Register fewer, larger ones, and slice them."
              .formatted(MAX_REGIONS));
    }

    regions = Stream.concat(Stream.of(regions), Stream.of(added)).toArray(BulkRegion[]::new);
    return added;
  }

  public synchronized void remove(BulkRegion region) {
    regions = Stream.of(regions).filter(each -> each != region).toArray(BulkRegion[]::new);
    region.release();
  }

  public @Nullable BulkRegion find(long address, int length) {
    for (BulkRegion region : regions) {
      if (region.contains(address, length)) {
        return region;
      }
    }
    return null;
  }
}
