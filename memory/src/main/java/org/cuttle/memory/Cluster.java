package org.cuttle.memory;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNull;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One contiguous off-heap allocation, {@code [base, end)}, cut into equal chunks and used as a
 * pool. Any thread may call any method; none blocks.
 *
 * <p>There are two ways to hold a chunk. A {@link Chunk} is an object with checked reads and
 * writes:
 *
 * {@snippet :
 * Cluster pool = Cluster.allocate(16 * 1024, 256, HugePages.OFF);
 * try (Chunk chunk = pool.takeChunk()) {
 *   if (chunk != null) chunk.write(bytes);
 * }
 * }
 *
 * <p>A <i>handle</i> is a {@code long}, for paths that must not allocate. It holds the chunk's
 * index and its generation, which changes whenever the chunk returns to the pool, so a stale handle
 * throws even after its chunk has a new owner.
 *
 * <p>There is no {@code close}. The memory is freed once neither the Cluster nor any view of it is
 * reachable, and it counts against {@code -XX:MaxDirectMemorySize} unless it is on huge pages. If
 * you have supplied the memory, through {@link #over} or {@link #allocateIn}, call {@link #retire}
 * to learn when you can have it back.
 */
public final class Cluster {
  /** What {@link #take()} returns when the pool is empty. Never a valid handle. */
  public static final long NONE = -1;

  private static final VarHandle DESCRIPTOR = MethodHandles.arrayElementVarHandle(long[].class);
  private static final long GENERATION = 1L << 32;
  private static final long GENERATION_MASK = -GENERATION;

  private final Pages pages;
  private final long base;
  private final long end;
  private final int chunkShift;
  private final FreeList free;

  /**
   * For each chunk, its generation in the high 32 bits and its reference count in the low 32 bits.
   */
  private final long[] descriptors;

  private volatile @Nullable LeakDetector leaks;

  /** Null until {@link #retire} is called. */
  private volatile @Nullable Runnable onRetired;

  private volatile boolean retired;

  private Cluster(Pages pages, int chunkSize, int chunkCount) {
    this.pages = pages;
    this.base = pages.segment().address();
    this.end = base + pages.segment().byteSize();
    this.chunkShift = Integer.numberOfTrailingZeros(chunkSize);
    this.free = new FreeList(chunkCount);
    this.descriptors = new long[chunkCount];
  }

  /**
   * Allocates a Cluster of zeroed, page-aligned memory. A new Cluster hands out its chunks in
   * address order.
   *
   * @param chunkSize a power of two, so that finding a chunk is a shift
   * @throws java.io.UncheckedIOException if huge pages are required and cannot be had
   */
  public static Cluster allocate(int chunkSize, int chunkCount, HugePages hugePages) {
    Pages pages = Pages.allocate(checkedSize(chunkSize, chunkCount), requireNonNull(hugePages));
    return new Cluster(pages, chunkSize, chunkCount);
  }

  /**
   * As {@link #allocate(int, int, HugePages)}, from ordinary pages of {@code arena}. Closing the
   * arena frees the memory at once, and reading or writing it then throws.
   */
  public static Cluster allocateIn(Arena arena, int chunkSize, int chunkCount) {
    return new Cluster(
        Pages.allocate(checkedSize(chunkSize, chunkCount), arena), chunkSize, chunkCount);
  }

  /**
   * Makes a Cluster by cutting the remaining bytes of a writable direct buffer into chunks. The
   * bytes are not zeroed, and the chunks are only as well aligned as the buffer is.
   */
  public static Cluster over(ByteBuffer direct, int chunkSize) {
    if (!direct.isDirect() || direct.isReadOnly()) {
      throw new IllegalArgumentException("A Cluster needs a writable direct buffer: " + direct);
    }
    int chunkCount = direct.remaining() / Math.max(1, chunkSize);
    ByteBuffer bytes = direct.slice(direct.position(), (int) checkedSize(chunkSize, chunkCount));
    return new Cluster(
        new Pages(MemorySegment.ofBuffer(bytes), bytes, false), chunkSize, chunkCount);
  }

  /**
   * Takes the Cluster out of use as soon as all its chunks are free, which may be at once. From
   * then on it hands out no chunk, so its memory may be freed or used for something else. A
   * messenger retires its own Clusters when it closes.
   *
   * @param onRetired runs at that moment, on this thread or on the one that releases the last chunk
   * @throws IllegalStateException if this method has been called before
   */
  public void retire(Runnable onRetired) {
    synchronized (free) {
      if (this.onRetired != null) {
        throw new IllegalStateException(this + " has been retired already");
      }
      this.onRetired = requireNonNull(onRetired);
    }
    finishRetiring();
  }

  /** Returns the address of the first byte. */
  public long base() {
    return base;
  }

  /** Returns the address just past the last byte. */
  public long end() {
    return end;
  }

  /** Returns the size of each chunk in bytes. */
  public int chunkSize() {
    return 1 << chunkShift;
  }

  /** Returns the number of chunks, free or taken. */
  public int chunkCount() {
    return descriptors.length;
  }

  /** Returns the number of chunks that nobody holds. */
  public int available() {
    return retired ? chunkCount() : free.size();
  }

  /** Returns whether the memory came from huge pages. */
  public boolean onHugePages() {
    return pages.huge();
  }

  /** Returns whether {@code address} lies in this Cluster. */
  public boolean owns(long address) {
    return address >= base && address < end;
  }

  /** Returns the index of the chunk that holds {@code address}, which this Cluster must own. */
  public int indexOf(long address) {
    if (!owns(address)) {
      throw new IllegalArgumentException("0x%x lies outside %s".formatted(address, this));
    }
    return (int) ((address - base) >>> chunkShift);
  }

  /** Returns the handle of the taken chunk that holds {@code address}, or NONE if it is free. */
  public long handleAt(long address) {
    int index = indexOf(address);
    long descriptor = (long) DESCRIPTOR.getAcquire(descriptors, index);
    return (int) descriptor == 0 ? NONE : (descriptor & GENERATION_MASK) | index;
  }

  /** Returns the address of a taken chunk's first byte. */
  public long address(long handle) {
    liveDescriptor(handle);
    return base + ((long) (int) handle << chunkShift);
  }

  /** Has {@code detector} watch each {@link Chunk} that is made from now on. Null stops that. */
  public void detectLeaks(@Nullable LeakDetector detector) {
    leaks = detector;
  }

  /** Takes a chunk as an object, or returns null if the pool is empty. */
  public @Nullable Chunk takeChunk() {
    long handle = take();
    return handle == NONE ? null : new Chunk(this, handle);
  }

  /**
   * Takes a chunk with one reference and returns its handle, or returns {@link #NONE} if the pool
   * is empty.
   */
  public long take() {
    int index = free.pop(1);
    return index == FreeList.END ? NONE : claim(index);
  }

  /**
   * Takes enough chunks for {@code bytes}, or none at all.
   *
   * @return how many handles were stored in {@code handles}, or -1 if too few chunks are free
   */
  public int take(long bytes, long[] handles) {
    long needed = Math.ceilDiv(bytes, chunkSize());
    if (bytes < 0 || needed > handles.length) {
      throw new IllegalArgumentException(
          "Cannot take " + bytes + " bytes into an array of " + handles.length + " handles");
    }
    int count = (int) needed;
    int index = free.pop(count);
    if (index == FreeList.END && count > 0) {
      return -1;
    }
    for (int i = 0; i < count; i++) {
      handles[i] = claim(index);
      index = free.next(index);
    }
    return count;
  }

  /** Adds a reference to a taken chunk. */
  public void retain(long handle) {
    long seen;
    do {
      seen = liveDescriptor(handle);
      if ((int) seen == Integer.MAX_VALUE) {
        throw new IllegalStateException("Too many references to chunk " + (int) handle);
      }
    } while (!DESCRIPTOR.compareAndSet(descriptors, (int) handle, seen, seen + 1));
  }

  /** Drops a reference. The last one returns the chunk to the pool and makes the handle stale. */
  public void release(long handle) {
    if (dropReference(handle)) {
      free.push((int) handle, 1);
      finishRetiring();
    }
  }

  /** Releases the first {@code count} handles as one batch. It stops at a stale one, and throws. */
  public void release(long[] handles, int count) {
    Objects.checkFromIndexSize(0, count, handles.length);
    int first = FreeList.END;
    int freed = 0;
    try {
      for (int i = 0; i < count; i++) {
        long handle = handles[i];
        if (dropReference(handle)) {
          free.chain((int) handle, first);
          first = (int) handle;
          freed++;
        }
      }
    } finally {
      if (freed > 0) {
        free.push(first, freed);
        finishRetiring();
      }
    }
  }

  /**
   * Returns a view of all the memory. The view checks bounds, but does not check whether you hold
   * the chunk that you read or write.
   */
  public MemorySegment segment() {
    return pages.segment();
  }

  /** Returns a new raw, little-endian view of {@code length} bytes from {@code address}. */
  public ByteBuffer view(long address, int length) {
    return pages.view(address - base, length).order(LITTLE_ENDIAN);
  }

  @Override
  public String toString() {
    return "Cluster[0x%x, %d chunks of %d bytes]".formatted(base, chunkCount(), chunkSize());
  }

  /** Returns what to run when {@code chunk} is closed, if leaks are being looked for. */
  @Nullable Runnable watch(Chunk chunk) {
    LeakDetector detector = leaks;
    return detector == null ? null : detector.watch(chunk);
  }

  private static long checkedSize(int chunkSize, int chunkCount) {
    if (chunkSize <= 0 || Integer.bitCount(chunkSize) != 1) {
      throw new IllegalArgumentException("The chunk size must be a power of two: " + chunkSize);
    }
    if (chunkCount <= 0) {
      throw new IllegalArgumentException("A Cluster needs at least one chunk: " + chunkCount);
    }
    return (long) chunkSize * chunkCount;
  }

  /**
   * Completes a retirement if all the chunks are free, by taking them all from the free list in one
   * step. Only one thread can succeed at that, and no chunk returns afterwards, so {@code
   * onRetired} runs once.
   */
  private void finishRetiring() {
    Runnable action = onRetired;
    if (action != null && free.size() == chunkCount() && free.pop(chunkCount()) != FreeList.END) {
      retired = true;
      action.run();
    }
  }

  private long claim(int index) {
    long descriptor = descriptors[index];
    DESCRIPTOR.setRelease(descriptors, index, descriptor + 1);
    return descriptor | index;
  }

  private boolean dropReference(long handle) {
    while (true) {
      long seen = liveDescriptor(handle);
      boolean last = (int) seen == 1;
      long next = last ? seen - 1 + GENERATION : seen - 1;
      if (DESCRIPTOR.compareAndSet(descriptors, (int) handle, seen, next)) {
        return last;
      }
    }
  }

  private long liveDescriptor(long handle) {
    int index = (int) handle;
    if (index < 0 || index >= descriptors.length) {
      throw new IllegalArgumentException("0x%x is not a handle of %s".formatted(handle, this));
    }
    long descriptor = (long) DESCRIPTOR.getAcquire(descriptors, index);
    if (((descriptor ^ handle) & GENERATION_MASK) != 0 || (int) descriptor == 0) {
      throw new IllegalStateException("Stale handle: chunk " + index + " has been released");
    }
    return descriptor;
  }
}
