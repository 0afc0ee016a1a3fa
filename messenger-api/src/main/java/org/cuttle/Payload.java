package org.cuttle;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;

/**
 * The front or the data of a {@link Message}: read-only bytes that are valid as long as it is.
 * After that every method throws {@link IllegalStateException}. Numbers are little-endian. The
 * threads that may use its message may use it.
 */
public interface Payload {
  /** Returns the number of bytes. */
  int length();

  /** Returns the byte at {@code index}. */
  byte getByte(int index);

  /** Returns the four bytes at {@code index}. */
  int getInt(int index);

  /** Returns the eight bytes at {@code index}. */
  long getLong(int index);

  /** Copies {@code length} bytes from {@code index} into {@code target}. */
  void get(int index, byte[] target, int offset, int length);

  /**
   * Returns the CRC32C of the bytes. For data of over 1 KiB it is the one that was verified on
   * arrival, and costs nothing. Pass it on with {@link Envelope#checksum}.
   */
  int checksum();

  /**
   * Writes all the bytes to a file, from where they landed. That blocks, so it is not for a worker.
   */
  void writeTo(FileChannel file, long position) throws IOException;

  /** Returns a copy of the bytes. */
  byte[] toArray();

  /**
   * Returns a raw view, with no copy. Once the message is gone it shows other bytes, or throws.
   * Data that has landed in {@linkplain Messenger#concat several buffers} has no single view, so
   * for that the result is a copy.
   */
  ByteBuffer asByteBuffer();

  /** As {@link #asByteBuffer}, but the view is a segment. */
  MemorySegment asSegment();
}
