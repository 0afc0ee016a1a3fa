package org.cuttle.internal.session;

import static java.util.Objects.requireNonNull;

import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.function.Predicate;
import org.cuttle.internal.budget.MemoryLimit;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.ChunkAllocator;
import org.cuttle.internal.frame.Checksum;
import org.cuttle.internal.frame.FrameReader;
import org.cuttle.internal.frame.Header;
import org.jspecify.annotations.Nullable;

/**
 * The scratch objects and free lists that all the sessions of one worker use, so that a session
 * need not allocate objects for each message. Only that worker may use it.
 */
public final class Workspace {
  private static final int MAX_IDLE_ENTRIES = 16 * 1024;
  private static final int MAX_IDLE_GATHERS = 16;
  private static final int MAX_IDLE_ASSEMBLIES = 1024;

  /**
   * The size of the block for a queue that is nearly empty, so that thousands of such queues do not
   * each take a chunk's worth of memory.
   */
  private static final int SMALL_BLOCK_BYTES = 512;

  /**
   * Computes this worker's checksums. The object also serves as the key under which {@link
   * Block#view} keeps this worker's view of each block.
   */
  final Checksum checksum = new Checksum();

  final Header header = new Header();

  /** The message that has just arrived. */
  final MessageDescriptor arrived = new MessageDescriptor();

  /** The queued message whose fate is being reported. */
  final MessageDescriptor reported = new MessageDescriptor();

  final Allocator pool;

  final MemoryLimit limit;
  final int chunkSize;

  private final ChunkAllocator sendChunks;

  private final ArrayDeque<Entry> entries = new ArrayDeque<>();

  /**
   * A stack of the idle gather lists. Taking a list does not clear its slot, since the same list
   * mostly comes straight back, and then need not be stored again.
   */
  private final @Nullable GatherList[] gathers = new GatherList[MAX_IDLE_GATHERS];

  private int idleGathers;
  private final ArrayDeque<Reassembly> assemblies = new ArrayDeque<>();

  public Workspace(ChunkAllocator sendChunks, Allocator pool, MemoryLimit limit) {
    this.sendChunks = sendChunks;
    this.pool = pool;
    this.limit = limit;
    this.chunkSize = sendChunks.cluster().chunkSize();
  }

  public FrameReader newReader() {
    return new FrameReader(pool, checksum);
  }

  public GatherList takeGather() {
    return idleGathers == 0 ? new GatherList(this) : requireNonNull(gathers[--idleGathers]);
  }

  public void recycle(GatherList gather) {
    gather.clear();
    if (idleGathers == MAX_IDLE_GATHERS) {
      gather.scratch.release();
      return;
    }
    if (gathers[idleGathers] != gather) {
      gathers[idleGathers] = gather;
    }
    idleGathers++;
  }

  /**
   * Releases those blocks of scratch memory, kept for the next writes, that are {@code unwanted}.
   */
  public void releaseScratch(Predicate<Block> unwanted) {
    int kept = 0;
    for (int i = 0; i < idleGathers; i++) {
      GatherList gather = requireNonNull(gathers[i]);
      if (unwanted.test(gather.scratch)) {
        gather.scratch.release();
      } else {
        gathers[kept++] = gather;
      }
    }
    idleGathers = kept;
    Arrays.fill(gathers, kept, gathers.length, null);
  }

  /**
   * Returns a block for frames. It is a send chunk if the frames fit one, can leave soon, and
   * chunks are not short. Otherwise it comes from the pool.
   *
   * @param more whether to leave room for many more frames, if the block comes from the pool
   */
  Block takeFrameBlock(int bytes, boolean leavingSoon, boolean more) {
    Block chunk = leavingSoon && bytes <= chunkSize ? sendChunks.takeUnlessShort() : null;
    return chunk != null ? chunk : pool.take(Math.max(bytes, more ? chunkSize : SMALL_BLOCK_BYTES));
  }

  boolean isSendChunk(Block block) {
    return !block.isBorrowed()
        && block.region() == null
        && sendChunks.cluster().owns(block.address());
  }

  ByteBuffer view(Block block) {
    return block.view(checksum).clear();
  }

  Reassembly takeAssembly() {
    return assemblies.isEmpty() ? new Reassembly(this) : assemblies.removeLast();
  }

  void recycle(Reassembly assembly) {
    assembly.clear();
    if (assemblies.size() < MAX_IDLE_ASSEMBLIES) {
      assemblies.add(assembly);
    }
  }

  Entry takeEntry() {
    Entry entry = entries.pollLast();
    return entry == null ? new Entry() : entry;
  }

  void recycle(Entry entry) {
    entry.clear();
    if (entries.size() < MAX_IDLE_ENTRIES) {
      entries.add(entry);
    }
  }
}
