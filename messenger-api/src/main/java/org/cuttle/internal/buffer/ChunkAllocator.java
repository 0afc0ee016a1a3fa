package org.cuttle.internal.buffer;

import org.cuttle.memory.Cluster;
import org.jspecify.annotations.Nullable;

/**
 * Hands out the fixed-size chunks of one Cluster as {@link Block}s. The block object for each chunk
 * is made once and then reused, so that taking a chunk makes no garbage. Any thread may call it.
 */
public final class ChunkAllocator {
  private final Cluster cluster;
  private final @Nullable Block[] blocks;
  private final Block.Home home;

  public ChunkAllocator(Cluster cluster) {
    this.cluster = cluster;
    this.blocks = new Block[cluster.chunkCount()];
    this.home = block -> cluster.release(block.handle);
  }

  public Cluster cluster() {
    return cluster;
  }

  public @Nullable Block take() {
    long handle = cluster.take();
    if (handle == Cluster.NONE) {
      return null;
    }
    long address = cluster.address(handle);
    int index = cluster.indexOf(address);
    Block block = blocks[index];
    if (block == null) {
      block = new Block(cluster.view(address, cluster.chunkSize()), null);
      blocks[index] = block;
    }
    block.handle = handle;
    return block.revive(home);
  }

  /**
   * As {@link #take}, but leaves a quarter of the chunks. An RDMA link needs those, to copy
   * unregistered bytes into.
   */
  public @Nullable Block takeUnlessShort() {
    return cluster.available() > blocks.length / 4 ? take() : null;
  }
}
