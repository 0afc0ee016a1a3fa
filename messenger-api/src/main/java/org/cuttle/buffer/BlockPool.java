package org.cuttle.buffer;

import java.util.Arrays;
import java.util.concurrent.atomic.AtomicReferenceArray;
import org.cuttle.memory.Cluster;
import org.cuttle.memory.HugePages;

/**
 * Contiguous memory for whatever must not hold a wire chunk: large messages, frames for an absent
 * peer, and frames that arrived in part. Any thread may call it. Blocks of 4 KiB or more are
 * page-aligned. Bulk blocks are kept apart from the rest, since a device may open them to a peer.
 *
 * <p>It never refuses: callers are bounded by their queue limits, windows and budgets. Common sizes
 * come from slabs, which are added on demand up to a quota and then kept.
 */
public final class BlockPool {
  /** From this size up, data is worth a one-sided transfer. */
  public static final int BULK_BYTES = 64 * 1024;

  private static final int PAGE_BYTES = 4096;
  private static final int MIN_SHIFT = 9;
  private static final int MAX_SLAB_SHIFT = 22;
  private static final int MIN_SLAB_BYTES = 256 * 1024;

  private static final int SIZES = MAX_SLAB_SHIFT + 1;

  /** By the logarithm of the size; and then the same again, for bulk blocks. */
  private final AtomicReferenceArray<Shelf[]> slabsBySize = new AtomicReferenceArray<>(2 * SIZES);

  private final LooseBlocks loose = new LooseBlocks(false);
  private final LooseBlocks looseBulk = new LooseBlocks(true);

  /** Slabs count against the JVM's direct memory, whose default limit is the heap's size. */
  private volatile long slabQuota = Math.min(Runtime.getRuntime().maxMemory() / 4, 256L << 20);

  public BlockPool() {
    for (int i = 0; i < slabsBySize.length(); i++) {
      slabsBySize.set(i, new Shelf[0]);
    }
  }

  /** Returns a block of at least {@code bytes}, with one reference and any contents. */
  public Block take(int bytes) {
    return take(bytes, false);
  }

  /** As {@link #take(int)}, for a message's data. The block is page-aligned and has a region. */
  public Block takeBulk(int bytes) {
    return take(Math.max(bytes, PAGE_BYTES), true);
  }

  /** Returns how many blocks are taken. */
  public int inUse() {
    int count = loose.inUse() + looseBulk.inUse();
    for (int i = 0; i < slabsBySize.length(); i++) {
      for (Shelf slab : slabsBySize.get(i)) {
        count += slab.inUse();
      }
    }
    return count;
  }

  /** Frees what is idle. Blocks that are still held stay valid until their release. */
  public void close() {
    loose.close();
    looseBulk.close();
  }

  private Block take(int bytes, boolean bulk) {
    int shift = Math.max(MIN_SHIFT, 32 - Integer.numberOfLeadingZeros(Math.max(1, bytes) - 1));
    int kind = shift + (bulk ? SIZES : 0);
    while (shift <= MAX_SLAB_SHIFT) {
      Shelf[] slabs = slabsBySize.get(kind);
      for (Shelf slab : slabs) {
        Block block = slab.take();
        if (block != null) {
          return block;
        }
      }
      if (!grow(kind, slabs.length)) {
        break;
      }
    }
    return (bulk ? looseBulk : loose).take(bytes);
  }

  /** Slabs double at first, so that the list to search stays short. */
  private synchronized boolean grow(int kind, int slabsSeen) {
    int shift = kind % SIZES;
    Shelf[] slabs = slabsBySize.get(kind);
    if (slabs.length != slabsSeen) {
      return true;
    }
    int bytes = Math.max(1 << shift, MIN_SLAB_BYTES << Math.min(slabs.length, 5));
    if (bytes > slabQuota) {
      return false;
    }
    Shelf[] grown = Arrays.copyOf(slabs, slabs.length + 1);
    try {
      grown[slabs.length] =
          new Shelf(Cluster.allocate(1 << shift, bytes >> shift, HugePages.OFF), kind >= SIZES);
    } catch (OutOfMemoryError directMemoryIsUsedUp) {
      slabQuota = 0;
      return false;
    }
    long left = slabQuota - bytes;
    slabQuota = left;
    slabsBySize.set(kind, grown);
    return true;
  }
}
