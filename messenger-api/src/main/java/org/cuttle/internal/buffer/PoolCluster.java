package org.cuttle.internal.buffer;

import java.nio.ByteBuffer;
import java.util.BitSet;
import org.cuttle.memory.Cluster;
import org.cuttle.memory.os.Libc;
import org.cuttle.transport.BulkRegion;
import org.jspecify.annotations.Nullable;

/**
 * One Cluster of a {@link BlockPool}, and a bitmap of which parts of it have been carved into
 * blocks. A block may be smaller than one of the Cluster's chunks, or may span several adjacent
 * chunks. The pool's lock guards it.
 */
final class PoolCluster {
  /**
   * A multiple of every ordinary page size in use, so that a free chunk can be given back alone.
   */
  static final int CHUNK_BYTES = 64 * 1024;

  private static final int UNIT_BYTES = SizeClass.UNIT_BYTES;
  private static final int UNITS_PER_CHUNK = CHUNK_BYTES / UNIT_BYTES;

  final Cluster cluster;

  /**
   * Whether it is one of the first few, which keep their pages and idle blocks so that a new burst
   * starts warm.
   */
  final boolean warm;

  private final ClusterMemory memory;

  /** A bit for each unit that is in a block. */
  private final BitSet taken = new BitSet();

  private final int units;
  private int takenUnits;

  /**
   * The shortest length for which a search has failed since a block was last freed. A request for
   * this many units or more is refused at once, which spares the search of a Cluster that is full
   * or fragmented.
   */
  private int failedUnits = Integer.MAX_VALUE;

  /** Whether a block has been freed since pages were last given back. */
  private boolean dirty;

  private boolean carvedSinceTrim;

  /** Null unless it holds bulk blocks. Any thread may read it. */
  private volatile @Nullable BulkRegion region;

  PoolCluster(ClusterMemory memory, boolean bulk, boolean warm) {
    this.warm = warm;
    this.cluster = memory.cluster();
    this.memory = memory;
    this.units = (int) (bytes() / UNIT_BYTES);
    this.region = bulk ? new BulkRegion(cluster.segment()) : null;
  }

  long bytes() {
    return cluster.end() - cluster.base();
  }

  @Nullable BulkRegion region() {
    return region;
  }

  boolean isBulk() {
    return region != null;
  }

  boolean isEmpty() {
    return takenUnits == 0;
  }

  boolean isDirty() {
    return dirty;
  }

  /** Returns whether it is a direct buffer, which only the collector can unmap. */
  boolean isDirect() {
    return memory.isDirect();
  }

  /** Returns whether a few blocks are keeping memory that could be freed only as a whole. */
  boolean isSparse() {
    return takenUnits < units / 8 && !isDirect();
  }

  /** Returns whether no block has been carved from it since the last call. */
  boolean hasBeenQuiet() {
    boolean quiet = !carvedSinceTrim;
    carvedSinceTrim = false;
    return quiet;
  }

  /**
   * Takes the lowest free run of that size, aligned as far as the size is. Returns its bytes, or
   * null. Low addresses fill first, so that a falling load leaves whole Clusters empty.
   */
  @Nullable ByteBuffer carve(int bytes) {
    int length = bytes / UNIT_BYTES;
    if (length >= failedUnits || length > units - takenUnits) {
      return null;
    }
    int alignment = Math.min(Integer.lowestOneBit(length), UNITS_PER_CHUNK);
    for (int at = 0; ; ) {
      at = Math.ceilDiv(taken.nextClearBit(at), alignment) * alignment;
      if (at + length > units) {
        failedUnits = length;
        return null;
      }
      int end = endOfFreeRun(at);
      if (end - at >= length) {
        ByteBuffer view = cluster.view(cluster.base() + (long) at * UNIT_BYTES, bytes);
        taken.set(at, at + length);
        takenUnits += length;
        carvedSinceTrim = true;
        return view;
      }
      at = end;
    }
  }

  void free(long address, int bytes) {
    int at = (int) ((address - cluster.base()) / UNIT_BYTES);
    taken.clear(at, at + bytes / UNIT_BYTES);
    takenUnits -= bytes / UNIT_BYTES;
    failedUnits = Integer.MAX_VALUE;
    dirty = true;
  }

  /** Has an empty Cluster hold the other kind of block. */
  void changeKind() {
    replaceRegion(!isBulk());
  }

  /** Gives the pages of the free chunks back to the system, where that can be done. */
  void discardFreeChunks() {
    dirty = false;
    if (cluster.onHugePages() || !Libc.isAvailable()) {
      return;
    }
    if (!isEmpty()) {
      // Otherwise the kernel would fill the gaps around the blocks again, to make huge pages.
      Libc.keepOrdinaryPages(cluster.base(), bytes());
    }
    for (int at = taken.nextClearBit(0); at < units; ) {
      int end = endOfFreeRun(at);
      long firstChunk = Math.ceilDiv(at, UNITS_PER_CHUNK);
      long chunks = end / UNITS_PER_CHUNK - firstChunk;
      if (chunks > 0) {
        Libc.discard(cluster.base() + firstChunk * CHUNK_BYTES, chunks * CHUNK_BYTES);
      }
      at = taken.nextClearBit(end);
    }
    // A device's registration, even one made during that loop, still points at the discarded pages.
    replaceRegion(isBulk());
  }

  /** Frees an empty Cluster. Returns false if a stale view of it is in an I/O call just now. */
  boolean close() {
    replaceRegion(false);
    return memory.free();
  }

  private int endOfFreeRun(int start) {
    int next = taken.nextSetBit(start);
    return next < 0 ? units : next;
  }

  private void replaceRegion(boolean bulk) {
    BulkRegion old = region;
    region = bulk ? new BulkRegion(cluster.segment()) : null;
    if (old != null) {
      old.release();
    }
  }
}
