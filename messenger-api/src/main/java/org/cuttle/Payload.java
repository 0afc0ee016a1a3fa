package org.cuttle;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.Objects;
import java.util.zip.CRC32C;
import org.cuttle.internal.buffer.Span;

/**
 * The front or the data of a {@link Message}: read-only bytes that are valid as long as it is.
 * After that every method throws {@link IllegalStateException}. Numbers are little-endian. The
 * threads that may use its message may use it.
 */
public final class Payload {
  // A reply that becomes unreachable is released, and that can happen in the middle of a method
  // that has no further use for it. So each read of its bytes is followed by a reachability fence.

  private final Message message;
  private final boolean isFront;

  Payload(Message message, boolean isFront) {
    this.message = message;
    this.isFront = isFront;
  }

  /** Returns the number of bytes. */
  public int length() {
    return span().length() - skipped();
  }

  /** Returns the byte at {@code index}. */
  public byte getByte(int index) {
    Span span = span();
    try {
      return span.buffer().get(locate(span, index, 1));
    } finally {
      Reference.reachabilityFence(message);
    }
  }

  /** Returns the four bytes at {@code index}. */
  public int getInt(int index) {
    Span span = span();
    try {
      return span.buffer().getInt(locate(span, index, Integer.BYTES));
    } finally {
      Reference.reachabilityFence(message);
    }
  }

  /** Returns the eight bytes at {@code index}. */
  public long getLong(int index) {
    Span span = span();
    try {
      return span.buffer().getLong(locate(span, index, Long.BYTES));
    } finally {
      Reference.reachabilityFence(message);
    }
  }

  /** Copies {@code length} bytes from {@code index} into {@code target}. */
  public void get(int index, byte[] target, int offset, int length) {
    Span span = span();
    try {
      span.buffer().get(locate(span, index, length), target, offset, length);
    } finally {
      Reference.reachabilityFence(message);
    }
  }

  /**
   * Returns the CRC32C of the bytes. For data of over 1 KiB it is the one that was verified on
   * arrival, and costs nothing. Pass it on with {@link Envelope#checksum}.
   */
  public int checksum() {
    Span span = span();
    if (span.isChecksummed() && skipped() == 0) {
      return span.checksum();
    }
    CRC32C crc = new CRC32C();
    try {
      crc.update(view());
    } finally {
      Reference.reachabilityFence(message);
    }
    return (int) crc.getValue();
  }

  /**
   * Writes all the bytes to a file, from where they landed. That blocks, so it is not for a worker.
   */
  public void writeTo(FileChannel file, long position) throws IOException {
    try {
      for (ByteBuffer left = view(); left.hasRemaining(); ) {
        file.write(left, position + left.position());
      }
      // This throws if another thread has closed the message. Its memory may then have been used
      // again, and the file may have got the wrong bytes.
      span();
    } finally {
      Reference.reachabilityFence(message);
    }
  }

  /** Returns a copy of the bytes. */
  public byte[] toArray() {
    byte[] copy = new byte[length()];
    get(0, copy, 0, copy.length);
    return copy;
  }

  /** Returns a raw view, with no copy. Once the message is gone it shows other bytes, or throws. */
  public ByteBuffer asByteBuffer() {
    message.keepUntilClosed();
    return view();
  }

  /** Returns a raw view, with no copy. Once the message is gone it shows other bytes, or throws. */
  public MemorySegment asSegment() {
    return MemorySegment.ofBuffer(asByteBuffer());
  }

  /** Returns the bytes, after {@link #skipped} that are not the application's. */
  Span span() {
    return isFront ? message.descriptor().front : message.descriptor().data;
  }

  int skipped() {
    try {
      return isFront ? message.descriptor().contextBytes() : 0;
    } finally {
      Reference.reachabilityFence(message);
    }
  }

  /**
   * Returns the message, for an envelope to point at. A send reads the bytes after its last use of
   * the envelope, so the envelope's reference is not enough to keep them.
   */
  Message message() {
    message.keepUntilClosed();
    return message;
  }

  private ByteBuffer view() {
    Span span = span();
    return span.buffer()
        .slice(span.offset() + skipped(), length())
        .asReadOnlyBuffer()
        .order(LITTLE_ENDIAN);
  }

  private int locate(Span span, int index, int length) {
    int skipped = skipped();
    return span.offset()
        + skipped
        + Objects.checkFromIndexSize(index, length, span.length() - skipped);
  }
}
