package org.cuttle.internal.buffer;

/**
 * A source of {@link Block}s. It enforces no limit, so it throws only if the process is out of
 * memory. Each implementation says which threads may call it.
 *
 * <p>A <i>bulk</i> block is one for a large message's data. It is page-aligned, and lies in memory
 * that an RDMA device may read or write directly.
 */
public interface Allocator {
  int PAGE_BYTES = SizeClass.PAGE_BYTES;
  int DEFAULT_BULK_BYTES = 64 * 1024;

  /** Returns the capacity of the largest block that a request for that many bytes can get. */
  static int mostFor(int bytes) {
    return SizeClass.bytes(SizeClass.ofBulk(bytes));
  }

  /**
   * Returns the size from which data is worth a one-sided transfer, and so belongs in a bulk block.
   */
  int bulkBytes();

  /** Returns a block of at least {@code bytes}, with one reference and any contents. */
  Block take(int bytes);

  /**
   * As {@link #take}, for a message's data. The block is page-aligned, and a device may reach it.
   */
  Block takeBulk(int bytes);

  /**
   * Returns a block for a copy of data: a bulk block if the data is large enough to gain by one.
   */
  default Block takeForData(int bytes) {
    return bytes >= bulkBytes() ? takeBulk(bytes) : take(bytes);
  }
}
