package org.cuttle.internal.buffer;

import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * One worker's own cache of free blocks, in front of the {@link BlockPool}. With it the worker
 * takes and releases blocks without touching memory that other threads write. Only that worker may
 * take a block from the cache. Any thread may release such a block, but a block that another thread
 * releases goes back to the pool.
 */
public final class BlockCache implements Allocator {
  private static final int MAX_BYTES = 1 << 20;

  /**
   * Larger blocks are not cached, because taking one from the pool costs next to nothing compared
   * with the work of filling it.
   */
  private static final int MAX_BLOCK_BYTES = 128 * 1024;

  private final BlockPool pool;
  private final BooleanSupplier isOwner;
  private final Block.Home home = this::recycle;

  /** By size class, a stack that is linked through its blocks. */
  private final @Nullable Block[] tops = new Block[SizeClass.COUNT];

  private int bytes;
  private int count;
  private boolean closed;

  BlockCache(BlockPool pool, BooleanSupplier isOwner) {
    this.pool = pool;
    this.isOwner = isOwner;
  }

  @Override
  public int bulkBytes() {
    return pool.bulkBytes();
  }

  @Override
  public Block take(int bytes) {
    return takeOfClass(SizeClass.of(bytes));
  }

  @Override
  public Block takeBulk(int bytes) {
    return takeOfClass(SizeClass.ofBulk(bytes));
  }

  /** Hands the pool the blocks that have lain unused. Returns whether to call it again. */
  public boolean trim() {
    boolean more = false;
    for (int sizeClass = 0; sizeClass < tops.length; sizeClass++) {
      Block kept = null;
      for (Block block = tops[sizeClass], next; block != null; block = next) {
        next = block.nextIdle;
        if (closed || pool.isStale(block)) {
          unlink(kept, block);
          pool.free(block);
        } else {
          kept = block;
          more |= !BlockPool.isWarm(block);
        }
      }
    }
    return more;
  }

  /** Empties it for good. */
  public void close() {
    closed = true;
    trim();
  }

  /** Any thread may call it, and may see an old value. */
  int count() {
    return count;
  }

  private Block takeOfClass(int sizeClass) {
    Block block = tops[sizeClass];
    if (block == null) {
      return pool.take(sizeClass, home);
    }
    unlink(null, block);
    return block.revive(home);
  }

  private void recycle(Block block) {
    int capacity = block.capacity();
    if (!isOwner.getAsBoolean()
        || closed
        || capacity > MAX_BLOCK_BYTES
        || bytes + capacity > MAX_BYTES) {
      pool.recycle(block);
      return;
    }
    pool.onIdle(block);
    block.nextIdle = tops[block.sizeClass];
    tops[block.sizeClass] = block;
    bytes += capacity;
    count++;
  }

  private void unlink(@Nullable Block previous, Block block) {
    if (previous == null) {
      tops[block.sizeClass] = block.nextIdle;
    } else {
      previous.nextIdle = block.nextIdle;
    }
    block.nextIdle = null;
    bytes -= block.capacity();
    count--;
  }
}
