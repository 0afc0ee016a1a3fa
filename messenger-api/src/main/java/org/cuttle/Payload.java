package org.cuttle;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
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
    return span.buffer().get(locate(span, index, 1));
  }

  /** Returns the four bytes at {@code index}. */
  public int getInt(int index) {
    Span span = span();
    return span.buffer().getInt(locate(span, index, Integer.BYTES));
  }

  /** Returns the eight bytes at {@code index}. */
  public long getLong(int index) {
    Span span = span();
    return span.buffer().getLong(locate(span, index, Long.BYTES));
  }

  /** Copies {@code length} bytes from {@code index} into {@code target}. */
  public void get(int index, byte[] target, int offset, int length) {
    Span span = span();
    span.buffer().get(locate(span, index, length), target, offset, length);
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
    crc.update(asByteBuffer());
    return (int) crc.getValue();
  }

  /**
   * Writes all the bytes to a file, from where they landed. That blocks, so it is not for a worker.
   */
  public void writeTo(FileChannel file, long position) throws IOException {
    for (ByteBuffer left = asByteBuffer(); left.hasRemaining(); ) {
      file.write(left, position + left.position());
    }
    // This throws if another thread has closed the message, since other bytes may then have been
    // written.
    span();
  }

  /** Returns a copy of the bytes. */
  public byte[] toArray() {
    byte[] copy = new byte[length()];
    get(0, copy, 0, copy.length);
    return copy;
  }

  /** Returns a raw view, with no copy. Once the message is gone it shows other bytes, or throws. */
  public ByteBuffer asByteBuffer() {
    Span span = span();
    return span.buffer()
        .slice(span.offset() + skipped(), length())
        .asReadOnlyBuffer()
        .order(LITTLE_ENDIAN);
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
    return isFront ? message.descriptor().contextBytes() : 0;
  }

  Message message() {
    return message;
  }

  private int locate(Span span, int index, int length) {
    int skipped = skipped();
    return span.offset()
        + skipped
        + Objects.checkFromIndexSize(index, length, span.length() - skipped);
  }
}
