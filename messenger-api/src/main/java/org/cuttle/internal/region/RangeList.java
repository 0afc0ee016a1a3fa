package org.cuttle.internal.region;

import java.util.Arrays;
import java.util.Objects;
import java.util.function.IntToLongFunction;
import org.cuttle.Batch;
import org.cuttle.internal.message.CloseGuard;
import org.cuttle.transport.BulkRegion;

/**
 * The implementation of {@link Batch}: a growing list of ranges, each of which pairs a place in a
 * region with a place in local memory. One thread at a time may use it.
 */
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
    return addPages(pageBytes, regionPages, localPages, _ -> Ranges.UNCHECKED);
  }

  @Override
  public Batch addPages(int pageBytes, int[] regionPages, int[] localPages, int[] crc32cs) {
    checkSameLength(regionPages, crc32cs);
    return addPages(pageBytes, regionPages, localPages, page -> crc32cs[page]);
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

  /** Adds all the pages, or throws and adds none. */
  private Batch addPages(
      int pageBytes, int[] regionPages, int[] localPages, IntToLongFunction checksums) {
    checkSameLength(regionPages, localPages);
    for (int i = 0; i < regionPages.length; i++) {
      check(i, (long) regionPages[i] * pageBytes, (long) localPages[i] * pageBytes, pageBytes);
    }
    for (int i = 0; i < regionPages.length; i++) {
      append(
          (long) regionPages[i] * pageBytes,
          (long) localPages[i] * pageBytes,
          pageBytes,
          checksums.applyAsLong(i));
    }
    return this;
  }

  /** Throws unless a range could be added after that many others. */
  private void check(int others, long regionOffset, long localOffset, int length) {
    Objects.checkFromIndexSize(localOffset, length, memory.memory().byteSize());
    Objects.checkFromIndexSize(regionOffset, length, Long.MAX_VALUE);
    if (count + others >= MAX_RANGES) {
      throw new IllegalStateException(
          "A batch has at most " + MAX_RANGES + " ranges. Submit several batches.");
    }
  }

  private Batch append(long regionOffset, long localOffset, int length, long checksum) {
    check(0, regionOffset, localOffset, length);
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
