package org.cuttle.internal.buffer;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import org.jspecify.annotations.Nullable;

/**
 * A reusable pointer to some bytes, on the heap or off it. If the bytes lie in a {@link Block}, the
 * span does not retain that block, so whoever sets the span must keep the bytes valid. One thread
 * at a time may use it.
 */
public final class Span {
  /**
   * Bytes that do not lie in one piece of memory, such as a range of a file or a list of ranges.
   */
  public interface Source {
    /** Copies all its {@code bytes} into a buffer whose position is 0. */
    void copyTo(ByteBuffer target, int at, int bytes);

    /** Returns how many of its {@code bytes} are read from files. */
    default int fileBytes(int bytes) {
      return 0;
    }

    /** Returns how many of its bytes {@link #share} does not copy. */
    default int sharedBytes() {
      return 0;
    }

    /** Returns a block of its bytes, with one reference. It is called only if some are shared. */
    default Block share(Allocator pool) {
      throw new IllegalStateException("It has nothing to share");
    }
  }

  private static final ByteBuffer NOTHING = ByteBuffer.allocate(0);

  /** An array, a segment or a {@link Source}, if the bytes are not in the buffer. */
  private @Nullable Object foreign;

  private ByteBuffer buffer = NOTHING;
  private @Nullable Block block;
  private int offset;
  private int length;
  private boolean checksummed;
  private int checksum;

  public void clear() {
    set(NOTHING, 0, 0);
  }

  public void set(byte[] array, int offset, int length) {
    setForeign(array, offset, length);
  }

  public void set(MemorySegment segment, int offset, int length) {
    setForeign(segment, offset, length);
  }

  public void set(FileChannel file, long position, int length) {
    set(new FileRange(file, position), length);
  }

  public void set(Source source, int length) {
    setForeign(source, 0, length);
  }

  /**
   * Returns what copying the bytes adds to BYTES_COPIED. Reading a file adds nothing, since the
   * kernel must do that anyway.
   */
  public int bytesCopied() {
    return length - fileBytes();
  }

  /** As {@link #bytesCopied}, for {@link #shareOrCopy}. */
  public int bytesCopiedUnlessShared() {
    return block != null ? 0 : bytesCopied() - sharedBytes();
  }

  /** Returns whether {@link #shareOrCopy} would share any of the bytes. */
  public boolean mayBeShared() {
    return block != null || sharedBytes() > 0;
  }

  /** Returns whether copying the bytes reads a file. */
  public boolean isFile() {
    return fileBytes() > 0;
  }

  public void set(ByteBuffer buffer, int offset, int length) {
    point(null, buffer, null);
    this.offset = offset;
    this.length = length;
    this.checksummed = false;
  }

  public void set(Block block, int offset, int length) {
    set(block.bytes(), offset, length);
    this.block = block;
  }

  public void set(Span other) {
    point(other.foreign, other.buffer, other.block);
    offset = other.offset;
    length = other.length;
    takeChecksumOf(other);
  }

  /** As {@link #set(Span)}, but bytes that were only lent will be copied and not shared. */
  public void setUnborrowed(Span other) {
    set(other);
    if (block != null && block.isBorrowed()) {
      block = null;
    }
  }

  /** Points at other bytes of the same buffer. It must have no checksum. */
  public void moveTo(int offset, int length) {
    assert !checksummed;
    this.offset = offset;
    this.length = length;
  }

  /** Leaves out the first {@code bytes}. */
  public void skip(int bytes) {
    offset += bytes;
    length -= bytes;
    checksummed &= bytes == 0;
  }

  /** Records the bytes' CRC32C, so that nobody computes it again. */
  public void setChecksum(int checksum) {
    this.checksum = checksum;
    this.checksummed = true;
  }

  public void takeChecksumOf(Span other) {
    checksum = other.checksum;
    checksummed = other.checksummed;
  }

  public boolean isChecksummed() {
    return checksummed;
  }

  public int checksum() {
    return checksum;
  }

  /**
   * Returns the buffer that holds the bytes, which is empty if they lie in an array, a segment, a
   * {@link Source} or a list of blocks.
   */
  public ByteBuffer buffer() {
    return buffer;
  }

  /** Returns the block that holds the bytes, if they can be shared and need not be copied. */
  public @Nullable Block block() {
    return block;
  }

  public int offset() {
    return offset;
  }

  public int length() {
    return length;
  }

  /**
   * Returns a view of the whole source, or null if it cannot safely be read from another thread.
   */
  public @Nullable ByteBuffer lendable(Thread borrower) {
    MemorySegment whole =
        foreign instanceof MemorySegment segment
            ? segment
            : MemorySegment.ofBuffer(buffer.duplicate().clear());
    // Checksumming a mapped file that is then truncated would kill the JVM. Copying it only throws.
    boolean safe = whole.isNative() && !whole.isMapped() && whole.isAccessibleBy(borrower);
    return !safe ? null : foreign != null ? whole.asByteBuffer() : buffer;
  }

  /** Copies the bytes into a buffer whose position is 0. */
  public void copyTo(ByteBuffer target, int at) {
    if (length == 0) {
      return;
    }
    if (foreign instanceof byte[] array) {
      target.put(at, array, offset, length);
    } else if (foreign instanceof MemorySegment segment) {
      MemorySegment.copy(segment, offset, MemorySegment.ofBuffer(target), at, length);
    } else if (foreign instanceof Source source) {
      source.copyTo(target, at, length);
    } else if (block != null && block.list() != null) {
      block.read(offset, target, at, length);
    } else {
      target.put(at, buffer, offset, length);
    }
  }

  /** Returns the bytes' block with a new reference, or else a new block with a copy of them. */
  public Block shareOrCopy(Allocator pool) {
    if (block != null) {
      return block.retain();
    }
    if (foreign instanceof Source source && source.sharedBytes() > 0) {
      return source.share(pool);
    }
    Block copy = pool.takeForData(length);
    try {
      copyTo(copy.bytes(), 0);
    } catch (RuntimeException | InternalError sourceIsGone) {
      copy.release();
      throw sourceIsGone;
    }
    return copy;
  }

  /**
   * Copies the bytes to the start of {@code target}, and points there. Only bytes that lie in a
   * buffer can be moved to a list of blocks.
   */
  public void moveTo(Block target) {
    if (target.list() == null) {
      copyTo(target.bytes(), 0);
    } else {
      target.write(0, buffer, offset, length);
    }
    pointAt(target);
  }

  /** Points at the start of a block that has the same bytes, and keeps their checksum. */
  public void pointAt(Block target) {
    point(null, target.bytes(), target);
    offset = 0;
  }

  /** Returns where the bytes start in the block from {@link #shareOrCopy}. */
  public int sharedOffset() {
    return block == null ? 0 : offset;
  }

  private int fileBytes() {
    return foreign instanceof Source source ? source.fileBytes(length) : 0;
  }

  private int sharedBytes() {
    return foreign instanceof Source source ? source.sharedBytes() : 0;
  }

  private void setForeign(Object source, int offset, int length) {
    point(source, NOTHING, null);
    this.offset = offset;
    this.length = length;
    this.checksummed = false;
  }

  /**
   * Sets the three references, but only if one has changed. They seldom change from one message to
   * the next, and storing one costs a GC barrier.
   */
  @SuppressWarnings("ReferenceEquality")
  private void point(@Nullable Object foreign, ByteBuffer buffer, @Nullable Block block) {
    if (this.foreign != foreign || this.buffer != buffer || this.block != block) {
      this.foreign = foreign;
      this.buffer = buffer;
      this.block = block;
    }
  }
}
