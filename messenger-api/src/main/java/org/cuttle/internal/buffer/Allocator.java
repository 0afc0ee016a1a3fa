package org.cuttle.internal.buffer;

/** A source of blocks. It refuses nothing, and throws only if the process is out of memory. */
public interface Allocator {
  /** From this size up, data is worth a one-sided transfer. */
  int BULK_BYTES = 64 * 1024;

  /** Returns a block of at least {@code bytes}, with one reference and any contents. */
  Block take(int bytes);

  /**
   * As {@link #take}, for a message's data. The block is page-aligned, and a device may reach it.
   */
  Block takeBulk(int bytes);
}
