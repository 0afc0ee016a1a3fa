package org.cuttle.internal.region;

import org.cuttle.transport.BulkRegion;

/**
 * The ranges that a batch had when it was submitted. It uses the same array as the batch's {@link
 * RangeList}. That list only ever appends to the array, so the first {@link #count} ranges never
 * change, and any thread may read them.
 */
final class Ranges {
  // Each range is this many words of the array.
  static final int WORDS = 4;
  static final int REGION_OFFSET = 0;
  static final int LOCAL_OFFSET = 1;
  static final int LENGTH = 2;
  static final int CHECKSUM = 3;

  /** Stands in place of the checksum of a range that has none. No int has this value. */
  static final long UNCHECKED = Long.MAX_VALUE;

  final BulkRegion memory;
  final int count;
  final long bytes;

  /** The end of the range that reaches furthest into the region. */
  final long reach;

  final boolean hasChecksums;
  private final long[] words;

  Ranges(BulkRegion memory, long[] words, int count, long bytes, long reach, boolean hasChecksums) {
    this.memory = memory;
    this.words = words;
    this.count = count;
    this.bytes = bytes;
    this.reach = reach;
    this.hasChecksums = hasChecksums;
  }

  long regionOffset(int range) {
    return words[range * WORDS + REGION_OFFSET];
  }

  long localOffset(int range) {
    return words[range * WORDS + LOCAL_OFFSET];
  }

  int length(int range) {
    return (int) words[range * WORDS + LENGTH];
  }

  long checksum(int range) {
    return words[range * WORDS + CHECKSUM];
  }
}
