package org.cuttle.session;

import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import org.cuttle.buffer.Block;
import org.cuttle.buffer.BlockPool;
import org.cuttle.buffer.Budget;
import org.cuttle.buffer.Shelf;
import org.cuttle.frame.Checksum;
import org.cuttle.frame.FrameReader;
import org.cuttle.frame.FrameSink;
import org.cuttle.frame.Header;

/** What all the sessions of one worker share, so that none of them allocates. Owned by it. */
public final class Workspace {
  private static final int MAX_IDLE_ENTRIES = 16 * 1024;
  private static final int MAX_IDLE_GATHERS = 16;

  /**
   * For a queue that is nearly empty, so that thousands of those do not take a chunk's worth each.
   */
  private static final int SMALL_BLOCK_BYTES = 512;

  /** Also the owner of this worker's views of blocks. */
  final Checksum checksum = new Checksum();

  final Header header = new Header();
  final Parcel parcel = new Parcel();
  final BlockPool pool;
  final Budget bulk;
  final int chunkSize;

  private final Shelf sendChunks;

  private final ArrayDeque<Entry> entries = new ArrayDeque<>();
  private final ArrayDeque<Gather> gathers = new ArrayDeque<>();

  private long serial;

  public Workspace(Shelf sendChunks, BlockPool pool, Budget bulk) {
    this.sendChunks = sendChunks;
    this.pool = pool;
    this.bulk = bulk;
    this.chunkSize = sendChunks.cluster().chunkSize();
  }

  public FrameReader newReader(FrameSink sink) {
    return new FrameReader(pool, checksum, sink);
  }

  public Gather takeGather() {
    Gather gather = gathers.pollLast();
    return gather == null ? new Gather(this) : gather;
  }

  public void recycle(Gather gather) {
    gather.clear();
    if (gathers.size() < MAX_IDLE_GATHERS) {
      gathers.add(gather);
    } else {
      gather.free();
    }
  }

  /** Puts half-received messages in order of age. */
  public long nextSerial() {
    return ++serial;
  }

  public void close() {
    gathers.forEach(Gather::free);
    gathers.clear();
  }

  /**
   * Returns room for frames: a send chunk if they can leave soon and the pool is not short.
   *
   * @param more whether to leave room for many more, if there is no chunk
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

  Entry takeEntry() {
    Entry entry = entries.pollLast();
    return entry == null ? new Entry() : entry;
  }

  void recycle(Entry entry) {
    entry.release();
    if (entries.size() < MAX_IDLE_ENTRIES) {
      entries.add(entry);
    }
  }
}
