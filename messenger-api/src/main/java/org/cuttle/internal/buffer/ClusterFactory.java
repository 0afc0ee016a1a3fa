package org.cuttle.internal.buffer;

import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.util.function.Consumer;
import org.cuttle.memory.Cluster;
import org.cuttle.memory.HugePages;
import org.cuttle.memory.os.Libc;
import org.jspecify.annotations.Nullable;

/**
 * Fills the pool's Clusters, from the best kind of memory that can be had. The pool's lock guards
 * it.
 */
public final class ClusterFactory {
  /** Small, so that a messenger with little traffic stays small. */
  private static final int FIRST_BYTES = 1 << 20;

  // How much of each kind is kept while idle. Faulting these pages in again would slow every short
  // burst.
  private static final int WARM_BYTES = 2 << 20;
  private static final int WARM_BULK_BYTES = 16 << 20;

  /** Each is zeroed by the thread that needs it, which for this size takes a few milliseconds. */
  private static final int MAX_DIRECT_BYTES = 16 << 20;

  /** From this size up, the C library always gives freed memory straight back to the system. */
  private static final int ARENA_BYTES = 32 << 20;

  private final HugePages hugePages;
  private final Consumer<Cluster> placement;
  private final Consumer<String> warnings;

  /**
   * How much more may come from direct buffers, the only kind that the JDK's gathering writes take
   * with no garbage. They count against the JVM's limit, whose default is the heap's size. Without
   * native access their pages cannot be given back, so then only a few are used.
   */
  private long directBytesLeft =
      Math.min(Runtime.getRuntime().maxMemory() / 4, Libc.isAvailable() ? 256 << 20 : 32 << 20);

  /** Makes a source that shows each new Cluster to {@code placement} before it is used. */
  public ClusterFactory(
      HugePages hugePages, Consumer<Cluster> placement, Consumer<String> warnings) {
    this.hugePages = hugePages;
    this.placement = placement;
    this.warnings = warnings;
  }

  /**
   * Gives a Cluster's pages back to the system if no chunk is taken, where that can be done. Its
   * addresses stay mapped until it is collected, so a stale view reads zeroes. No device may have
   * it registered.
   */
  public static void discard(Cluster cluster) {
    long bytes = cluster.end() - cluster.base();
    long[] all = new long[cluster.chunkCount()];
    if (!Libc.isAvailable() || cluster.take(bytes, all) < 0) {
      return;
    }
    if (cluster.onHugePages()) {
      Libc.discardHuge(cluster.base(), roundUp(bytes, Libc.hugePageBytes()));
    } else {
      Libc.discard(cluster.base(), bytes - bytes % PoolCluster.CHUNK_BYTES);
    }
    cluster.release(all, all.length);
  }

  /**
   * Returns a Cluster with room for a block, and about as large as those that are there already.
   */
  PoolCluster fill(int blockBytes, long bytesSoFar, boolean bulk) {
    long bytes = sizeFor(blockBytes, Math.clamp(bytesSoFar, FIRST_BYTES, MAX_DIRECT_BYTES));
    Cluster cluster = hugePages == HugePages.OFF ? null : huge(bytes);
    if (cluster == null && bytes <= directBytesLeft) {
      cluster = direct(bytes);
    }
    Arena arena = null;
    if (cluster == null) {
      arena = Arena.ofShared();
      long arenaBytes = Libc.isAvailable() ? bytes : sizeFor(blockBytes, ARENA_BYTES);
      cluster = Cluster.allocateIn(arena, PoolCluster.CHUNK_BYTES, chunks(arenaBytes));
    }
    placement.accept(cluster);
    boolean warm =
        bytesSoFar + cluster.end() - cluster.base() <= (bulk ? WARM_BULK_BYTES : WARM_BYTES);
    return new PoolCluster(cluster, arena, bulk, warm);
  }

  /**
   * A message that has been accepted needs its memory, so a lack of huge pages is only a warning.
   */
  private @Nullable Cluster huge(long bytes) {
    try {
      long whole = roundUp(bytes, Math.max(1, Libc.hugePageBytes()));
      return Cluster.allocate(PoolCluster.CHUNK_BYTES, chunks(whole), HugePages.REQUIRED);
    } catch (UncheckedIOException e) {
      warnings.accept(e.getMessage() + " Some messages are on ordinary pages.");
      return null;
    }
  }

  private @Nullable Cluster direct(long bytes) {
    try {
      directBytesLeft -= bytes;
      return Cluster.allocate(PoolCluster.CHUNK_BYTES, chunks(bytes), HugePages.OFF);
    } catch (OutOfMemoryError directMemoryIsUsedUp) {
      directBytesLeft = 0;
      return null;
    }
  }

  /** A whole number of such blocks, so that a load of one size leaves nothing over. */
  private static long sizeFor(int blockBytes, long leastBytes) {
    return blockBytes < PoolCluster.CHUNK_BYTES ? leastBytes : roundUp(leastBytes, blockBytes);
  }

  private static int chunks(long bytes) {
    return (int) Math.ceilDiv(bytes, PoolCluster.CHUNK_BYTES);
  }

  private static long roundUp(long bytes, long unit) {
    return Math.ceilDiv(bytes, unit) * unit;
  }
}
