package org.cuttle.memory;

import static java.lang.System.Logger.Level.WARNING;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.System.Logger;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.cuttle.memory.log.Loggers;
import org.jspecify.annotations.Nullable;

/**
 * The memory behind one {@link Cluster}. Unless the Cluster's creator has supplied the memory or
 * its arena, it is aligned and zeroed, and the collector frees it once no view of it is reachable.
 * So no view can ever point at unmapped memory. Any thread may use it.
 *
 * @param buffer the same bytes as a plain direct buffer, or null if they were not allocated as one.
 *     The JDK's gathering I/O makes garbage for each buffer that is backed by a segment, and none
 *     for a plain direct buffer.
 */
record Pages(MemorySegment segment, @Nullable ByteBuffer buffer, boolean huge) {
  /** A multiple of every ordinary page size in use: 4, 16 and 64 KiB. */
  static final int ALIGNMENT = 64 * 1024;

  private static final Logger LOG = Loggers.get(Cluster.class.getName());

  static Pages allocate(long bytes, HugePages mode) {
    if (mode != HugePages.OFF) {
      try {
        return new Pages(HugeMapping.map(bytes), null, true);
      } catch (IOException e) {
        if (mode == HugePages.REQUIRED) {
          throw new UncheckedIOException(e.getMessage(), e);
        }
        LOG.log(WARNING, e.getMessage() + " Using ordinary pages.");
      }
    }
    if (bytes > Integer.MAX_VALUE - 2 * ALIGNMENT) {
      return allocate(bytes, Arena.ofAuto());
    }
    ByteBuffer padded = ByteBuffer.allocateDirect((int) bytes + ALIGNMENT);
    int skip = (int) (-MemorySegment.ofBuffer(padded).address() & (ALIGNMENT - 1));
    ByteBuffer aligned = padded.slice(skip, (int) bytes);
    return new Pages(MemorySegment.ofBuffer(aligned), aligned, false);
  }

  static Pages allocate(long bytes, Arena arena) {
    return new Pages(arena.allocate(bytes, ALIGNMENT), null, false);
  }

  ByteBuffer view(long offset, int length) {
    return buffer == null
        ? segment.asSlice(offset, length).asByteBuffer()
        : buffer.slice(Math.toIntExact(offset), length);
  }
}
