package org.cuttle.buffer;

import java.util.Arrays;
import java.util.concurrent.atomic.AtomicReferenceArray;
import org.cuttle.memory.Cluster;
import org.cuttle.memory.HugePages;

/**
 * Unregistered, contiguous memory for whatever must not hold a wire chunk: large messages, frames
 * for an absent peer, and frames that arrived in part. Any thread may call it. Blocks of 4 KiB or
 * more are page-aligned.
 *
 * <p>It never refuses: callers are bounded by their queue limits, windows and budgets. Common sizes
 * come from slabs, which are added on demand up to a quota and then kept.
 */
public final class BlockPool {
  private static final int MIN_SHIFT = 9;
  private static final int MAX_SLAB_SHIFT = 22;
  private static final int MIN_SLAB_BYTES = 256 * 1024;

  private final AtomicReferenceArray<Shelf[]> slabsBySize =
      new AtomicReferenceArray<>(MAX_SLAB_SHIFT + 1);
  private final LooseBlocks loose = new LooseBlocks();

  /** Slabs count against the JVM's direct memory, whose default limit is the heap's size. */
  private volatile long slabQuota = Math.min(Runtime.getRuntime().maxMemory() / 4, 256L << 20);

  public BlockPool() {
    for (int shift = MIN_SHIFT; shift <= MAX_SLAB_SHIFT; shift++) {
      slabsBySize.set(shift, new Shelf[0]);
    }
  }

  /** Returns a block of at least {@code bytes}, with one reference and any contents. */
  public Block take(int bytes) {
    int shift = Math.max(MIN_SHIFT, 32 - Integer.numberOfLeadingZeros(Math.max(1, bytes) - 1));
    while (shift <= MAX_SLAB_SHIFT) {
      Shelf[] slabs = slabsBySize.get(shift);
      for (Shelf slab : slabs) {
        Block block = slab.take();
        if (block != null) {
          return block;
        }
      }
      if (!grow(shift, slabs.length)) {
        break;
      }
    }
    return loose.take(bytes);
  }

  /** Returns how many blocks are taken. */
  public int inUse() {
    int count = loose.inUse();
    for (int shift = MIN_SHIFT; shift <= MAX_SLAB_SHIFT; shift++) {
      for (Shelf slab : slabsBySize.get(shift)) {
        count += slab.inUse();
      }
    }
    return count;
  }

  /** Frees what is idle. Blocks that are still held stay valid until their release. */
  public void close() {
    loose.close();
  }

  /** Slabs double at first, so that the list to search stays short. */
  private synchronized boolean grow(int shift, int slabsSeen) {
    Shelf[] slabs = slabsBySize.get(shift);
    if (slabs.length != slabsSeen) {
      return true;
    }
    int bytes = Math.max(1 << shift, MIN_SLAB_BYTES << Math.min(slabs.length, 5));
    if (bytes > slabQuota) {
      return false;
    }
    Shelf[] grown = Arrays.copyOf(slabs, slabs.length + 1);
    try {
      grown[slabs.length] = new Shelf(Cluster.allocate(1 << shift, bytes >> shift, HugePages.OFF));
    } catch (OutOfMemoryError directMemoryIsUsedUp) {
      slabQuota = 0;
      return false;
    }
    long left = slabQuota - bytes;
    slabQuota = left;
    slabsBySize.set(shift, grown);
    return true;
  }
}
