package org.cuttle.buffer;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.transport.BulkRegion;
import org.jspecify.annotations.Nullable;

/** A reference-counted run of off-heap bytes. Any thread may retain and release it. */
public final class Block {
  /** Where a block goes after its last release. */
  interface Home {
    void recycle(Block block);
  }

  private record View(Object owner, ByteBuffer buffer, @Nullable View next) {}

  private final ByteBuffer bytes;
  private final long address;
  private final @Nullable Home home;
  private final @Nullable BulkRegion region;
  private final AtomicInteger references = new AtomicInteger();

  /** Added to without a lock: a view that is lost in a race is only made again. */
  private volatile @Nullable View views;

  /** The chunk behind it, if it has one. */
  long handle;

  Block(ByteBuffer bytes, @Nullable Home home, @Nullable BulkRegion region) {
    this.region = region;
    this.bytes = bytes.order(LITTLE_ENDIAN);
    this.address = MemorySegment.ofBuffer(bytes).address();
    this.home = home;
  }

  /** Wraps a caller's direct buffer. Its owner keeps it alive, so references are not counted. */
  public static Block borrow(ByteBuffer direct, @Nullable BulkRegion region) {
    return new Block(direct.duplicate().clear(), null, region);
  }

  /** Wraps a caller's direct buffer, with one reference. The last release runs {@code released}. */
  public static Block wrap(ByteBuffer direct, BulkRegion region, Runnable released) {
    return new Block(direct, _ -> released.run(), region).revive();
  }

  /** Returns the bulk memory that it lies in, if it does. */
  public @Nullable BulkRegion region() {
    return region;
  }

  /** Returns the bytes, for absolute access only: all threads share this buffer. */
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

  public long address() {
    return address;
  }

  public int capacity() {
    return bytes.capacity();
  }

  public boolean isBorrowed() {
    return home == null;
  }

  public Block retain() {
    if (home != null && references.getAndUpdate(count -> count == 0 ? 0 : count + 1) == 0) {
      throw new IllegalStateException("This buffer has been released");
    }
    return this;
  }

  public void release() {
    if (home != null) {
      int left = references.decrementAndGet();
      if (left == 0) {
        home.recycle(this);
      } else if (left < 0) {
        throw new IllegalStateException("A buffer was released twice");
      }
    }
  }

  Block revive() {
    references.setRelease(1);
    return this;
  }
}
