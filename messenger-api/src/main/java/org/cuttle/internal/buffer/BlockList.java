package org.cuttle.internal.buffer;

import java.util.Arrays;

/**
 * Ranges of several blocks, which together stand for one run of bytes. The list has a reference to
 * each block. One thread adds the ranges and calls {@link #toBlock}. From then on the list does not
 * change, and any thread may read it.
 */
public final class BlockList {
  /** The most ranges that a message's data, or a buffer, may have. */
  public static final int MAX_RANGES = 65_536;

  /** About what one range takes on the heap. */
  private static final int RANGE_BYTES = 16;

  private Block[] blocks = new Block[8];

  /** Where each range starts in its own block. */
  private int[] offsets = new int[8];

  /** Where each range ends in the whole run. */
  private int[] ends = new int[8];

  private int count;
  private int pooledBytes;

  /** Throws unless a list may have that many ranges and bytes. */
  public static void checkSize(int ranges, long bytes) {
    if (ranges > MAX_RANGES || bytes > Integer.MAX_VALUE) {
      throw new IllegalArgumentException(
          "No message can hold %d ranges of %d bytes in all. A list has at most %d ranges."
              .formatted(ranges, bytes, MAX_RANGES));
    }
  }

  /** Adds a range of a block, which may itself be a list, and takes a new reference to it. */
  public void add(Block block, int offset, int length) {
    for (int at = offset, bytes; at < offset + length; at += bytes) {
      bytes = Math.min(offset + length - at, block.contiguousBytes(at));
      addContiguous(block.partAt(at), block.offsetInPart(at), bytes);
    }
  }

  /** Returns a block that takes this list over, and has one reference. */
  public Block toBlock() {
    return toBlock(() -> {});
  }

  /** As {@link #toBlock()}, and the block's last release runs {@code released}. */
  public Block toBlock(Runnable released) {
    return new Block(this)
        .revive(
            _ -> {
              release();
              released.run();
            });
  }

  /** Drops the list's references. Call it only for a list that has not become a block. */
  public void release() {
    for (int i = 0; i < count; i++) {
      blocks[i].release();
    }
  }

  /** Returns about how much of Cuttle's own memory a message of that length keeps in use. */
  public int memoryBytes(int length) {
    int pooled = Math.min(pooledBytes, length);
    return RANGE_BYTES * count + (pooled == 0 ? 0 : Allocator.mostFor(pooled));
  }

  int length() {
    return count == 0 ? 0 : ends[count - 1];
  }

  Block partAt(int at) {
    return blocks[indexOf(at)];
  }

  int offsetInPart(int at) {
    int index = indexOf(at);
    return offsets[index] + at - (index == 0 ? 0 : ends[index - 1]);
  }

  int contiguousBytes(int at) {
    return ends[indexOf(at)] - at;
  }

  private int indexOf(int at) {
    int found = Arrays.binarySearch(ends, 0, count, at);
    return found >= 0 ? found + 1 : -found - 1;
  }

  private void addContiguous(Block block, int offset, int length) {
    checkSize(count + 1, (long) length() + length);
    if (count == blocks.length) {
      blocks = Arrays.copyOf(blocks, 2 * count);
      offsets = Arrays.copyOf(offsets, 2 * count);
      ends = Arrays.copyOf(ends, 2 * count);
    }
    blocks[count] = block.retain();
    offsets[count] = offset;
    ends[count] = length() + length;
    pooledBytes += block.isPooled() ? length : 0;
    count++;
  }
}
