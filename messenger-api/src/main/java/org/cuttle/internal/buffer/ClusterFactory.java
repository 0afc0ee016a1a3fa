package org.cuttle.internal.buffer;

import java.io.UncheckedIOException;
import java.util.function.Consumer;
import org.cuttle.memory.Cluster;
import org.cuttle.memory.HugePages;
import org.cuttle.memory.os.Libc;
import org.jspecify.annotations.Nullable;

/**
 * Makes the Clusters of a {@link BlockPool}, from the best kind of memory that can be had: huge
 * pages if the settings ask for them, then a direct buffer, and otherwise an arena. The pool's lock
 * guards it.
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
   * How much more this pool may ask of {@link DirectBuffers}. Without native access their pages
   * cannot be given back, so then only a few are used.
   */
  private long directBytesLeft = Libc.isAvailable() ? 256 << 20 : 32 << 20;

  /** Makes a source that shows each new Cluster to {@code placement} before it is used. */
  public ClusterFactory(
      HugePages hugePages, Consumer<Cluster> placement, Consumer<String> warnings) {
    this.hugePages = hugePages;
    this.placement = placement;
    this.warnings = warnings;
  }

  /**
   * Returns a Cluster with room for a block, and about as large as those that are there already.
   */
  PoolCluster fill(int blockBytes, long bytesSoFar, boolean bulk) {
    long bytes = sizeFor(blockBytes, Math.clamp(bytesSoFar, FIRST_BYTES, MAX_DIRECT_BYTES));
    long warmBytes = bulk ? WARM_BULK_BYTES : WARM_BYTES;
    ClusterMemory memory = hugePages == HugePages.OFF ? null : huge(bytes);
    if (memory == null && bytes <= directBytesLeft) {
      memory = ClusterMemory.direct(PoolCluster.CHUNK_BYTES, chunks(bytes));
      directBytesLeft -= memory == null ? 0 : bytes;
    }
    if (memory == null) {
      // A Cluster that stays warm is not freed before the close, so it need not be large.
      boolean staysWarm = bytesSoFar + bytes <= warmBytes;
      long arenaBytes = Libc.isAvailable() || staysWarm ? bytes : sizeFor(blockBytes, ARENA_BYTES);
      memory = ClusterMemory.inArena(PoolCluster.CHUNK_BYTES, chunks(arenaBytes));
    }
    Cluster cluster = memory.cluster();
    placement.accept(cluster);
    boolean warm = bytesSoFar + cluster.end() - cluster.base() <= warmBytes;
    return new PoolCluster(memory, bulk, warm);
  }

  /**
   * A message that has been accepted needs its memory, so a lack of huge pages is only a warning.
   */
  private @Nullable ClusterMemory huge(long bytes) {
    try {
      long whole = roundUp(bytes, Math.max(1, Libc.hugePageBytes()));
      return ClusterMemory.huge(PoolCluster.CHUNK_BYTES, chunks(whole));
    } catch (UncheckedIOException e) {
      warnings.accept(e.getMessage() + " Some messages are on ordinary pages.");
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
