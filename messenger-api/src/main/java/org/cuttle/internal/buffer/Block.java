package org.cuttle.internal.buffer;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicIntegerFieldUpdater;
import org.cuttle.transport.BulkRegion;
import org.jspecify.annotations.Nullable;

/**
 * A reference-counted run of off-heap bytes. Any thread may retain and release it.
 *
 * <p>A block that holds a message's data may be a {@link BlockList}, whose bytes lie in several
 * <i>parts</i>. Such a block has no {@link #bytes} or {@link #address} of its own, so its bytes are
 * reached through {@link #partAt}. Any other block is its own only part.
 */
public final class Block {
  /** Where a block goes after its last release. */
  interface Home {
    void recycle(Block block);
  }

  private record View(Object owner, ByteBuffer buffer, @Nullable View next) {}

  private static final AtomicIntegerFieldUpdater<Block> HOLDERS =
      AtomicIntegerFieldUpdater.newUpdater(Block.class, "holders");

  private static final ByteBuffer NO_BYTES = ByteBuffer.allocateDirect(0);

  private final ByteBuffer bytes;
  private final @Nullable BlockList list;
  private final long address;
  private final int capacity;

  private final @Nullable BulkRegion region;

  /** Null in a block of bytes that the application has lent. */
  private @Nullable Home home;

  private final RefCount references = new RefCount(0);

  /**
   * A list of the views of this block. Threads add to it without a lock, since a view that is lost
   * in a race is simply made again.
   */
  private volatile @Nullable View views;

  /**
   * An object that the block's user keeps with it. It stays when the block is released, so that it
   * can be found and used again when the block is reused.
   */
  public @Nullable Object attachment;

  /** The handle of the Cluster's chunk behind this block, if there is one. */
  long handle;

  // The rest is for a block of the pool.
  final @Nullable PoolCluster cluster;
  final int sizeClass;
  int releasedAtTrim;
  @Nullable Block nextIdle;

  /** The count that {@link #countHolders} keeps. It is changed only through {@link #HOLDERS}. */
  volatile int holders;

  Block(ByteBuffer bytes, @Nullable BulkRegion region) {
    this(bytes, null, region, null, 0);
  }

  Block(BlockList list) {
    this(NO_BYTES, list, null, null, 0);
  }

  Block(ByteBuffer bytes, PoolCluster cluster, int sizeClass) {
    this(bytes, null, null, cluster, sizeClass);
  }

  private Block(
      ByteBuffer bytes,
      @Nullable BlockList list,
      @Nullable BulkRegion region,
      @Nullable PoolCluster cluster,
      int sizeClass) {
    this.list = list;
    this.bytes = bytes.order(LITTLE_ENDIAN);
    this.address = MemorySegment.ofBuffer(bytes).address();
    this.capacity = list == null ? bytes.capacity() : list.length();
    this.region = region;
    this.cluster = cluster;
    this.sizeClass = sizeClass;
  }

  /** Wraps a caller's direct buffer. Its owner keeps it alive, so references are not counted. */
  public static Block borrow(ByteBuffer direct, @Nullable BulkRegion region) {
    return new Block(direct.duplicate().clear(), region);
  }

  /** Wraps a caller's direct buffer, with one reference. The last release runs {@code released}. */
  public static Block wrap(ByteBuffer direct, @Nullable BulkRegion region, Runnable released) {
    return new Block(direct, region).revive(_ -> released.run());
  }

  /** Returns the bulk memory that it lies in, if it does. */
  public @Nullable BulkRegion region() {
    return cluster != null ? cluster.region() : region;
  }

  /** Returns the bytes, for absolute access only: all threads use the same buffer. */
  public ByteBuffer bytes() {
    return bytes;
  }

  /** Returns a buffer whose position and limit {@code owner} alone may move. */
  public ByteBuffer view(Object owner) {
    for (View view = views; view != null; view = view.next()) {
      if (view.owner() == owner) {
        return view.buffer();
      }
    }
    View added = new View(owner, bytes.duplicate().order(LITTLE_ENDIAN), views);
    views = added;
    return added.buffer();
  }

  /** Returns its parts, or null if it is contiguous. */
  public @Nullable BlockList list() {
    return list;
  }

  /** Returns the contiguous block that holds the byte at {@code at}. */
  public Block partAt(int at) {
    return list == null ? this : list.partAt(at);
  }

  /** Returns where the byte at {@code at} lies in its {@linkplain #partAt part}. */
  public int offsetInPart(int at) {
    return list == null ? at : list.offsetInPart(at);
  }

  /** Returns how many bytes from {@code at} on lie side by side in one part. */
  public int contiguousBytes(int at) {
    return list == null ? capacity - at : list.contiguousBytes(at);
  }

  /** Returns a new view of a range, or null if the range spans several parts. */
  public @Nullable ByteBuffer slice(int at, int length) {
    if (length == 0) {
      return NO_BYTES.slice();
    }
    return length <= contiguousBytes(at) ? partAt(at).bytes.slice(offsetInPart(at), length) : null;
  }

  /** Copies {@code length} bytes from {@code at} to {@code target}, at {@code to}. */
  public void read(int at, ByteBuffer target, int to, int length) {
    for (int done = 0, step; done < length; done += step) {
      step = Math.min(length - done, contiguousBytes(at + done));
      target.put(to + done, partAt(at + done).bytes, offsetInPart(at + done), step);
    }
  }

  /** Copies {@code length} bytes of {@code source}, from {@code from}, to {@code at}. */
  public void write(int at, ByteBuffer source, int from, int length) {
    for (int done = 0, step; done < length; done += step) {
      step = Math.min(length - done, contiguousBytes(at + done));
      partAt(at + done).bytes.put(offsetInPart(at + done), source, from + done, step);
    }
  }

  public long address() {
    return address;
  }

  public int capacity() {
    return capacity;
  }

  public boolean isBorrowed() {
    return home == null;
  }

  /** Returns whether it is the pool's, and not a wire chunk or the application's own memory. */
  public boolean isPooled() {
    return cluster != null;
  }

  /**
   * Changes the number of holders that count this block against the memory limit, and returns the
   * new number.
   */
  public int countHolders(int change) {
    return HOLDERS.addAndGet(this, change);
  }

  public Block retain() {
    if (home != null && !references.tryRetain()) {
      throw new IllegalStateException("This buffer has been released");
    }
    return this;
  }

  public void release() {
    if (home != null && references.release()) {
      home.recycle(this);
    }
  }

  Block revive(Home home) {
    if (this.home != home) {
      this.home = home; // It seldom changes, and storing it costs a GC barrier.
    }
    references.revive();
    return this;
  }
}
