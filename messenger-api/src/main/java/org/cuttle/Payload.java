package org.cuttle;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;

/**
 * The front or the data of a {@link Message}, as read-only bytes. A payload is valid for as long as
 * its message is, and on the same threads. After that every method throws {@link
 * IllegalStateException}.
 *
 * <p>{@link #getInt} and {@link #getLong} read numbers as <b>little-endian</b>, but a new {@link
 * ByteBuffer} is big-endian. So a sender must set the order before it writes numbers. For example,
 * {@code front().getLong(0)} reads back the front {@code
 * ByteBuffer.allocate(8).order(ByteOrder.LITTLE_ENDIAN).putLong(id).flip()}.
 */
public interface Payload {
  /** Returns the number of bytes. */
  int length();

  /** Returns the byte at {@code index}. */
  byte getByte(int index);

  /**
   * Returns the four bytes at {@code index}, as a little-endian number. A new {@link ByteBuffer} is
   * big-endian, so a sender that writes with one must call {@code order(ByteOrder.LITTLE_ENDIAN)}
   * before {@code putInt}.
   */
  int getInt(int index);

  /**
   * Returns the eight bytes at {@code index}, as a little-endian number. A new {@link ByteBuffer}
   * is big-endian, so a sender that writes with one must call {@code
   * order(ByteOrder.LITTLE_ENDIAN)} before {@code putLong}.
   */
  long getLong(int index);

  /**
   * Copies {@code length} bytes, starting at {@code index}, into {@code target} at {@code offset}.
   */
  void get(int index, byte[] target, int offset, int length);

  /**
   * Returns the CRC32C of the bytes. For data of over 1 KiB it is the one that was verified on
   * arrival, and costs nothing. Pass it on with {@link Envelope#checksum}.
   */
  int checksum();

  /**
   * Writes all the bytes to a file at {@code position}, straight from the memory that they were
   * received into. This blocks, so do not call it on a worker.
   */
  void writeTo(FileChannel file, long position) throws IOException;

  /** Returns a copy of the bytes. */
  byte[] toArray();

  /**
   * Returns a read-only, little-endian view of the bytes, with no copy. Do not use the view once
   * the message is no longer valid: it then shows other bytes, or throws. Data that has landed in
   * {@linkplain Messenger#concat several buffers} has no single view, so for such data the result
   * is a copy.
   */
  ByteBuffer asByteBuffer();

  /** As {@link #asByteBuffer}, but the view is a segment. */
  MemorySegment asSegment();
}
