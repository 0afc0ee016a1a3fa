package org.cuttle.internal.buffer;

import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.cuttle.memory.Cluster;
import org.cuttle.memory.HugePages;
import org.cuttle.memory.os.Libc;
import org.jspecify.annotations.Nullable;

/**
 * A Cluster together with the memory behind it, which this class can free without waiting for the
 * garbage collector. Its owner must not free it from two threads at once.
 *
 * <p>The application may still have a stale view (a buffer or a segment) of memory that has been
 * freed, but such a view never reaches unmapped memory. Huge pages and direct buffers stay mapped
 * for as long as a view is reachable, and a view of a closed arena throws.
 */
public final class ClusterMemory {
  private final Cluster cluster;
  private final DirectBuffers.@Nullable Lease lease;
  private final @Nullable Arena arena;

  private ClusterMemory(
      Cluster cluster, DirectBuffers.@Nullable Lease lease, @Nullable Arena arena) {
    this.cluster = cluster;
    this.lease = lease;
    this.arena = arena;
  }

  /** Fills a Cluster from a direct buffer if one can be had, and otherwise from an arena. */
  public static ClusterMemory ordinary(int chunkSize, int chunkCount) {
    ClusterMemory direct = direct(chunkSize, chunkCount);
    return direct != null ? direct : inArena(chunkSize, chunkCount);
  }

  /**
   * Fills a Cluster from huge pages.
   *
   * @throws UncheckedIOException if there are too few
   */
  public static ClusterMemory huge(int chunkSize, int chunkCount) {
    return new ClusterMemory(
        Cluster.allocate(chunkSize, chunkCount, HugePages.REQUIRED), null, null);
  }

  /** Returns null if Cuttle may have no more direct memory. */
  static @Nullable ClusterMemory direct(int chunkSize, int chunkCount) {
    DirectBuffers.Lease lease = DirectBuffers.take((long) chunkSize * chunkCount);
    return lease == null
        ? null
        : new ClusterMemory(Cluster.over(lease.bytes(), chunkSize), lease, null);
  }

  /** A shared arena does not count against the JVM's limit on direct memory. */
  static ClusterMemory inArena(int chunkSize, int chunkCount) {
    Arena arena = Arena.ofShared();
    Arena source = Libc.isAvailable() ? new Untouched(arena) : arena;
    return new ClusterMemory(Cluster.allocateIn(source, chunkSize, chunkCount), null, arena);
  }

  public Cluster cluster() {
    return cluster;
  }

  /** Frees the memory once no chunk is taken. It is called once. */
  public void retire() {
    cluster.retire(this::free);
  }

  /** Returns whether it is a direct buffer, which only the collector can unmap. */
  boolean isDirect() {
    return lease != null;
  }

  /**
   * Frees memory that nobody holds. Returns false if a stale view of it is in an I/O call just now,
   * and may be called again only in that case.
   */
  boolean free() {
    long bytes = cluster.end() - cluster.base();
    if (cluster.onHugePages()) {
      long page = Libc.hugePageBytes();
      Libc.discardHuge(cluster.base(), Math.ceilDiv(bytes, page) * page);
    } else if (Libc.isAvailable()) {
      Libc.discard(cluster.base(), bytes - bytes % PoolCluster.CHUNK_BYTES);
    }
    if (lease != null) {
      lease.giveBack().run();
    }
    try {
      if (arena != null) {
        arena.close();
      }
      return true;
    } catch (IllegalStateException viewInUse) {
      return false;
    }
  }

  /**
   * An arena that maps its memory without touching it, and leaves the kernel to zero each page on
   * first use. An ordinary arena zeroes all its memory at once, which takes seconds for a gibibyte,
   * and the pool is locked while it grows. A worker that needed a block meanwhile would fall silent
   * for so long that its peers took it for dead.
   */
  private record Untouched(Arena owner) implements Arena {
    @Override
    public MemorySegment allocate(long bytes, long alignment) {
      return Libc.map(bytes, alignment, owner);
    }

    @Override
    public MemorySegment.Scope scope() {
      return owner.scope();
    }

    @Override
    public void close() {
      owner.close();
    }
  }
}
