package org.cuttle.memory;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * One reference to a chunk of a {@link Cluster}, with read and write positions of its own. One
 * thread at a time reads and writes it; any thread may close it. Once it is closed every method
 * throws {@link IllegalStateException}.
 *
 * <p>{@code 0 <= readPosition <= writePosition <= capacity}. Numbers are little-endian.
 */
public final class Chunk implements AutoCloseable {
  private static final ValueLayout.OfLong LONG =
      ValueLayout.JAVA_LONG_UNALIGNED.withOrder(LITTLE_ENDIAN);

  private final Cluster cluster;
  private final long handle;
  private final AtomicBoolean closed = new AtomicBoolean();
  private final @Nullable Runnable endWatch;
  private int readPosition;
  private int writePosition;
  private boolean shared;

  @SuppressWarnings("NullAway") // Leak detection only watches this reference.
  Chunk(Cluster cluster, long handle) {
    this.cluster = cluster;
    this.handle = handle;
    this.endWatch = cluster.watch(this);
  }

  /** Returns the address of the first byte. */
  public long address() {
    if (closed.get()) {
      throw new IllegalStateException("This chunk has been closed");
    }
    return cluster.address(handle);
  }

  /** Returns the size in bytes. */
  public int capacity() {
    return cluster.chunkSize();
  }

  /** Returns where the next read starts. */
  public int readPosition() {
    return readPosition;
  }

  /** Moves the read position, anywhere up to the write position. */
  public Chunk readPosition(int position) {
    locate(position, 0, writePosition);
    readPosition = position;
    return this;
  }

  /** Returns where the next write starts, which is also where reading ends. */
  public int writePosition() {
    return writePosition;
  }

  /** Moves the write position, as after filling {@link #writable()}. */
  public Chunk writePosition(int position) {
    locateForWrite(position, 0);
    writePosition = position;
    readPosition = Math.min(readPosition, position);
    return this;
  }

  /** Appends all of {@code source}. */
  public Chunk write(byte[] source) {
    return write(MemorySegment.ofArray(source));
  }

  /** Appends all of {@code source}. */
  public Chunk write(MemorySegment source) {
    long offset = locateForWrite(writePosition, source.byteSize());
    MemorySegment.copy(source, 0, cluster.segment(), offset, source.byteSize());
    writePosition += (int) source.byteSize();
    return this;
  }

  /** Appends a number as eight little-endian bytes. */
  public Chunk writeLong(long value) {
    cluster.segment().set(LONG, locateForWrite(writePosition, Long.BYTES), value);
    writePosition += Long.BYTES;
    return this;
  }

  /** Fills {@code target} from the read position. */
  public Chunk read(byte[] target) {
    long offset = locate(readPosition, target.length, writePosition);
    MemorySegment.copy(cluster.segment(), JAVA_BYTE, offset, target, 0, target.length);
    readPosition += target.length;
    return this;
  }

  /** Reads eight bytes as a little-endian number, and moves the read position past them. */
  public long readLong() {
    long value = cluster.segment().get(LONG, locate(readPosition, Long.BYTES, writePosition));
    readPosition += Long.BYTES;
    return value;
  }

  /**
   * Returns a read-only view of the bytes from the read position to the write position. Do not use
   * the view after {@link #close}: it does not notice the close, and may then show another owner's
   * bytes.
   */
  public MemorySegment readable() {
    int length = writePosition - readPosition;
    long offset = locate(readPosition, length, writePosition);
    return cluster.segment().asSlice(offset, length).asReadOnly();
  }

  /**
   * Returns a view of the room after the write position. After writing to it, move the {@linkplain
   * #writePosition(int) write position}. Do not use the view after {@link #close}: it does not
   * notice the close, and may then overwrite another owner's bytes.
   */
  public MemorySegment writable() {
    int length = capacity() - writePosition;
    return cluster.segment().asSlice(locateForWrite(writePosition, length), length);
  }

  /**
   * Returns another reference to the same bytes, with a read position of its own. Shared bytes do
   * not change: from now on neither reference can write.
   */
  public Chunk retain() {
    locate(0, 0, 0);
    cluster.retain(handle);
    Chunk other = new Chunk(cluster, handle);
    other.readPosition = readPosition;
    other.writePosition = writePosition;
    other.shared = true;
    shared = true;
    return other;
  }

  /** Drops this reference. The last one returns the chunk to its pool. */
  @Override
  public void close() {
    if (closed.getAndSet(true)) {
      throw new IllegalStateException("This chunk has been closed already");
    }
    if (endWatch != null) {
      endWatch.run();
    }
    cluster.release(handle);
  }

  private long locateForWrite(int position, long length) {
    long offset = locate(position, length, capacity());
    if (shared) {
      throw new IllegalStateException("A shared chunk is read-only");
    }
    return offset;
  }

  /** Checks liveness and bounds, and returns the offset in the Cluster. */
  private long locate(int position, long length, int limit) {
    return address() - cluster.base() + Objects.checkFromIndexSize(position, length, limit);
  }
}
