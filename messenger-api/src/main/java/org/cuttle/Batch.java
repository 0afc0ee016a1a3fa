package org.cuttle;

/**
 * A list of ranges, each of which pairs some bytes of a peer's region with as many bytes of this
 * process's memory. It comes from {@link RegisteredMemory#newBatch}, and is given to {@link
 * Connection#get} or {@link Connection#put}. It can be submitted any number of times, to any
 * region, and changing it does not affect the submissions that are under way.
 *
 * <p>A batch has at most 65,536 ranges, which move in no particular order. Many threads may submit
 * one batch at once, as long as none is changing it. A method that adds a range throws {@link
 * IndexOutOfBoundsException} if the range does not lie within the local memory.
 */
public interface Batch {
  /** Adds a range. The offsets are from the start of the region and of the registered memory. */
  Batch add(long regionOffset, long localOffset, int length);

  /**
   * Adds a range whose bytes must have this CRC32C, or else the batch fails. If a batch has any
   * checksum, a put of it does not write to the region directly. Its bytes pass through a worker of
   * the region's owner, so that they are checked at that end too.
   */
  Batch add(long regionOffset, long localOffset, int length, int crc32c);

  /**
   * Adds one range of {@code pageBytes} for each index {@code i}, which pairs page number {@code
   * regionPages[i]} of the region with page number {@code localPages[i]} of the local memory. Page
   * <i>n</i> starts <i>n</i> times {@code pageBytes} from the start of its memory.
   */
  Batch addPages(int pageBytes, int[] regionPages, int[] localPages);

  /** As {@link #addPages(int, int[], int[])}, with the CRC32C that each page must have. */
  Batch addPages(int pageBytes, int[] regionPages, int[] localPages, int[] crc32cs);

  /** Removes all the ranges. */
  Batch clear();
}
