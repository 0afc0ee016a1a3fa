package org.cuttle.shm.link;

/**
 * The memory that one ring's file takes, which is a whole number of pages. Each end of a link
 * counts the file that it writes.
 *
 * @param firstBytes what a small ring takes
 * @param growthBytes what a large ring takes beyond that
 */
record RingCost(int firstBytes, int growthBytes) {
  /** The largest page of x86-64 and Arm64. A disk's file system may report larger blocks. */
  private static final int MAX_PAGE_BYTES = 64 * 1024;

  /** A tmpfs gives the size of a page as the size of its blocks. */
  static RingCost withPagesOf(long blockBytes) {
    int page = Math.clamp(blockBytes, 1, MAX_PAGE_BYTES);
    int small = Math.ceilDiv(RingFiles.FIRST_BYTES, page) * page;
    int large = Math.ceilDiv(RingFiles.FIRST_BYTES + RingFiles.GROWTH_BYTES, page) * page;
    return new RingCost(small, large - small);
  }
}
