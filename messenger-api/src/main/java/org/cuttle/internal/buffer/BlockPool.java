package org.cuttle.internal.buffer;

import static java.util.Objects.requireNonNull;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The allocator of all of a messenger's payloads. It carves blocks of any size from Clusters (large
 * areas of off-heap memory), which it adds as the load grows and gives back as the load falls. It
 * enforces no limit, so its callers must keep to the memory limit. Any thread may call it.
 *
 * <p>A released block waits in its worker's {@link BlockCache}, or else on a lock-free stack for
 * its size, so a steady load takes no lock and makes no garbage. Idle blocks are returned to their
 * Clusters before the pool grows, and by {@link #trim} once they have lain unused. So memory that
 * served one size of block can later serve another.
 *
 * <p>A Cluster holds either bulk blocks or other blocks, and never both, because an RDMA device may
 * give a peer access to parts of a Cluster of bulk blocks.
 */
public final class BlockPool implements Allocator {
  /** How often to call {@link #trim} while there is something to give back. */
  public static final long TRIM_INTERVAL_NANOS = 400_000_000;

  /** Giving this much back takes some tens of milliseconds, which is enough for one call. */
  private static final long MAX_TRIM_BYTES = 256 << 20;

  private static final int IDLE_BYTES_PER_CLASS = 32 << 20;

  private final ClusterFactory source;
  private final Block.Home home = this::recycle;
  private final AtomicReferenceArray<@Nullable IdleBlocks> idle =
      new AtomicReferenceArray<>(SizeClass.COUNT);
  private final List<BlockCache> caches = new CopyOnWriteArrayList<>();
  private final Runnable requestTrim;
  private final int bulkBytes;

  /** This lock guards the Clusters. It is held while the pool grows, which takes milliseconds. */
  private final BargingLock lock = new BargingLock();

  /** Oldest first, which is the order in which they are searched. */
  private final List<PoolCluster> clusters = new ArrayList<>();

  /** Blocks that are out of their Clusters, idle ones included. */
  private int carved;

  /** Counts the calls of {@link #trim}. A block notes it when released, which tells its age. */
  private volatile int trims;

  private volatile boolean trimRequested;
  private volatile boolean closed;

  /**
   * Makes a pool that runs {@code requestTrim}, on any thread, when trimming should start again.
   */
  public BlockPool(ClusterFactory source, Runnable requestTrim) {
    this(source, requestTrim, DEFAULT_BULK_BYTES);
  }

  public BlockPool(ClusterFactory source, Runnable requestTrim, int bulkBytes) {
    this.bulkBytes = bulkBytes;
    this.source = source;
    this.requestTrim = requestTrim;
  }

  @Override
  public int bulkBytes() {
    return bulkBytes;
  }

  @Override
  public Block take(int bytes) {
    return take(SizeClass.of(bytes), home);
  }

  @Override
  public Block takeBulk(int bytes) {
    return take(SizeClass.ofBulk(bytes), home);
  }

  /** Makes a cache for the worker on whose thread {@code isOwner} holds. */
  public BlockCache newCache(BooleanSupplier isOwner) {
    BlockCache cache = new BlockCache(this, isOwner);
    caches.add(cache);
    return cache;
  }

  /** Returns how many blocks are in use. It is exact only while none is being taken or released. */
  public int inUse() {
    lock.lock();
    try {
      return carved - countIdle(_ -> true) - caches.stream().mapToInt(BlockCache::count).sum();
    } finally {
      lock.unlock();
    }
  }

  /** Returns the size of all the Clusters, whether or not their pages are resident. */
  public long mappedBytes() {
    lock.lock();
    try {
      return clusters.stream().mapToLong(PoolCluster::bytes).sum();
    } finally {
      lock.unlock();
    }
  }

  /** Gives back what has not been used since the call before. Returns whether to call it again. */
  public boolean trim() {
    lock.lock();
    try {
      trimRequested = false;
      int next = trims + 1;
      trims = next;
      freeIdle(this::isStale);
      boolean more = countIdle(block -> !isWarm(block)) > 0;
      long budget = MAX_TRIM_BYTES;
      for (PoolCluster cluster : List.copyOf(clusters).reversed()) {
        if (cluster.hasBeenQuiet() && budget > 0 && isWorthShrinking(cluster)) {
          budget -= cluster.bytes();
          shrink(cluster);
        }
      }
      return more || clusters.stream().anyMatch(this::isWorthShrinking);
    } finally {
      lock.unlock();
    }
  }

  /** Frees all that is not in use. The rest stays valid, and is freed as it is released. */
  public void close() {
    lock.lock();
    try {
      closed = true;
      freeIdle(_ -> true);
      List.copyOf(clusters).forEach(this::shrink);
    } finally {
      lock.unlock();
    }
  }

  Block take(int sizeClass, Block.Home home) {
    IdleBlocks stack = idle.get(sizeClass);
    Block block = stack == null ? null : stack.pop();
    return (block != null ? block : carve(sizeClass)).revive(home);
  }

  void recycle(Block block) {
    onIdle(block);
    if (closed || !stackFor(block).push(block)) {
      free(block);
    } else if (closed) {
      close(); // It closed just now, and may have missed this block.
    }
  }

  void onIdle(Block block) {
    if (!isWarm(block)) {
      block.releasedAtTrim = trims;
      keepTrimming();
    }
  }

  /**
   * Returns whether an idle block has lain unused for a whole interval, or pins a spare Cluster.
   */
  boolean isStale(Block block) {
    lock.lock();
    try {
      return !isWarm(block) && (trims - block.releasedAtTrim > 1 || pinsSpareCluster(block));
    } finally {
      lock.unlock();
    }
  }

  static boolean isWarm(Block block) {
    return requireNonNull(block.cluster).warm;
  }

  /**
   * Returns whether a block lies in a nearly empty Cluster, which could be freed if its few blocks
   * were.
   */
  public boolean pinsSpareCluster(Block block) {
    lock.lock();
    try {
      PoolCluster cluster = requireNonNull(block.cluster);
      return !cluster.warm && cluster.isSparse() && hasOlderOfItsKind(cluster);
    } finally {
      lock.unlock();
    }
  }

  void free(Block block) {
    lock.lock();
    try {
      PoolCluster cluster = requireNonNull(block.cluster);
      cluster.free(block.address(), block.capacity());
      carved--;
      if (closed && cluster.isEmpty()) {
        shrink(cluster);
      } else if (!cluster.warm) {
        keepTrimming();
      }
    } finally {
      lock.unlock();
    }
  }

  private IdleBlocks stackFor(Block block) {
    if (idle.get(block.sizeClass) == null) {
      idle.compareAndSet(
          block.sizeClass,
          null,
          new IdleBlocks(Math.clamp(IDLE_BYTES_PER_CLASS / block.capacity(), 16, 4096)));
    }
    return requireNonNull(idle.get(block.sizeClass));
  }

  private void keepTrimming() {
    if (!trimRequested) {
      trimRequested = true;
      requestTrim.run();
    }
  }

  private Block carve(int sizeClass) {
    lock.lock();
    try {
      Block block = search(sizeClass);
      if (block == null) {
        freeIdle(_ -> true);
        block = search(sizeClass);
      }
      if (block == null) {
        grow(SizeClass.bytes(sizeClass), SizeClass.isBulk(sizeClass));
        block = requireNonNull(search(sizeClass));
      }
      carved++;
      return block;
    } finally {
      lock.unlock();
    }
  }

  private @Nullable Block search(int sizeClass) {
    for (PoolCluster cluster : clusters) {
      if (cluster.isBulk() == SizeClass.isBulk(sizeClass)) {
        ByteBuffer bytes = cluster.carve(SizeClass.bytes(sizeClass));
        if (bytes != null) {
          return new Block(bytes, cluster, sizeClass);
        }
      }
    }
    return null;
  }

  /**
   * Reuses an empty Cluster if one is large enough, and otherwise gives those back first. So the
   * pool never grows while it has spare memory.
   */
  private void grow(int blockBytes, boolean bulk) {
    List<PoolCluster> empty =
        clusters.stream().filter(each -> each.isEmpty() && !each.warm).toList();
    for (PoolCluster cluster : empty) {
      if (cluster.bytes() >= blockBytes) {
        cluster.changeKind();
        return;
      }
    }
    empty.stream().filter(PoolCluster::isDirty).forEach(this::shrink);
    long soFar =
        clusters.stream().filter(each -> each.isBulk() == bulk).mapToLong(PoolCluster::bytes).sum();
    clusters.add(source.fill(blockBytes, soFar, bulk));
  }

  private boolean isWorthShrinking(PoolCluster cluster) {
    return !cluster.warm && (cluster.isDirty() || (cluster.isEmpty() && !cluster.isDirect()));
  }

  /**
   * A direct buffer is kept for the next burst, since dropping it would free nothing until a
   * collection.
   */
  private void shrink(PoolCluster cluster) {
    if (cluster.isEmpty() && (closed || !cluster.isDirect())) {
      if (cluster.close()) {
        clusters.remove(cluster);
      }
    } else if (cluster.isDirty()) {
      cluster.discardFreeChunks();
    }
  }

  private boolean hasOlderOfItsKind(PoolCluster cluster) {
    return clusters.subList(0, clusters.indexOf(cluster)).stream()
        .anyMatch(each -> each.isBulk() == cluster.isBulk());
  }

  private void freeIdle(Predicate<Block> unwanted) {
    stacks().forEach(stack -> stack.removeIf(unwanted, this::free));
  }

  private int countIdle(Predicate<Block> counted) {
    return stacks().mapToInt(stack -> stack.count(counted)).sum();
  }

  private Stream<IdleBlocks> stacks() {
    return IntStream.range(0, SizeClass.COUNT)
        .filter(each -> idle.get(each) != null)
        .mapToObj(each -> requireNonNull(idle.get(each)));
  }
}
