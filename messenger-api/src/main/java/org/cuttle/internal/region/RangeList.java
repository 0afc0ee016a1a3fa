package org.cuttle.internal.region;

import java.util.Arrays;
import java.util.Objects;
import org.cuttle.Batch;
import org.cuttle.internal.message.CloseGuard;
import org.cuttle.transport.BulkRegion;

/** What stands behind a {@link Batch}. */
public final class RangeList implements Batch {
  private static final int MAX_RANGES = 65_536;
  private static final long[] NONE = {};

  private final BulkRegion memory;
  private final CloseGuard registration;
  private long[] words = NONE;
  private int count;
  private long bytes;
  private long reach;
  private boolean hasChecksums;

  public RangeList(BulkRegion memory, CloseGuard registration) {
    this.memory = memory;
    this.registration = registration;
  }

  @Override
  public Batch add(long regionOffset, long localOffset, int length) {
    return append(regionOffset, localOffset, length, Ranges.UNCHECKED);
  }

  @Override
  public Batch add(long regionOffset, long localOffset, int length, int crc32c) {
    return append(regionOffset, localOffset, length, crc32c);
  }

  @Override
  public Batch addPages(int pageBytes, int[] regionPages, int[] localPages) {
    checkSameLength(regionPages, localPages);
    for (int i = 0; i < regionPages.length; i++) {
      add((long) regionPages[i] * pageBytes, (long) localPages[i] * pageBytes, pageBytes);
    }
    return this;
  }

  @Override
  public Batch addPages(int pageBytes, int[] regionPages, int[] localPages, int[] crc32cs) {
    checkSameLength(regionPages, localPages);
    checkSameLength(regionPages, crc32cs);
    for (int i = 0; i < regionPages.length; i++) {
      add(
          (long) regionPages[i] * pageBytes,
          (long) localPages[i] * pageBytes,
          pageBytes,
          crc32cs[i]);
    }
    return this;
  }

  @Override
  public Batch clear() {
    words = NONE; // A submission may still be reading the old array.
    count = 0;
    bytes = 0;
    reach = 0;
    hasChecksums = false;
    return this;
  }

  /** Returns the ranges as they are now, or throws if their memory has been closed. */
  Ranges snapshot() {
    registration.checkOpen();
    return new Ranges(memory, words, count, bytes, reach, hasChecksums);
  }

  private Batch append(long regionOffset, long localOffset, int length, long checksum) {
    Objects.checkFromIndexSize(localOffset, length, memory.memory().byteSize());
    Objects.checkFromIndexSize(regionOffset, length, Long.MAX_VALUE);
    if (count == MAX_RANGES) {
      throw new IllegalStateException(
          "A batch has at most " + MAX_RANGES + " ranges. Submit several batches.");
    }
    int at = count * Ranges.WORDS;
    if (at == words.length) {
      words = Arrays.copyOf(words, Math.max(2 * at, 16 * Ranges.WORDS));
    }
    words[at + Ranges.REGION_OFFSET] = regionOffset;
    words[at + Ranges.LOCAL_OFFSET] = localOffset;
    words[at + Ranges.LENGTH] = length;
    words[at + Ranges.CHECKSUM] = checksum;
    count++;
    bytes += length;
    reach = Math.max(reach, regionOffset + length);
    hasChecksums |= checksum != Ranges.UNCHECKED;
    return this;
  }

  private static void checkSameLength(int[] pages, int[] other) {
    if (pages.length != other.length) {
      throw new IllegalArgumentException(
          "Each page needs an entry in every array, but one has %d and another %d"
              .formatted(pages.length, other.length));
    }
  }
}
