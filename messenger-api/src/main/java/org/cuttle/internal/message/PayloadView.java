package org.cuttle.internal.message;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.Objects;
import java.util.zip.CRC32C;
import org.cuttle.Payload;
import org.cuttle.internal.buffer.Span;

/** The front or the data of whichever message its {@link MessageView} shows at the moment. */
final class PayloadView implements Payload {
  // A reply that becomes unreachable is released, and that can happen in the middle of a method
  // that has no further use for it. So each read of its bytes is followed by a reachability fence.

  private final MessageView message;
  private final boolean isFront;

  PayloadView(MessageView message, boolean isFront) {
    this.message = message;
    this.isFront = isFront;
  }

  @Override
  public int length() {
    return span().length() - skipped();
  }

  @Override
  public byte getByte(int index) {
    Span span = span();
    try {
      return span.buffer().get(locate(span, index, 1));
    } finally {
      Reference.reachabilityFence(message);
    }
  }

  @Override
  public int getInt(int index) {
    Span span = span();
    try {
      return span.buffer().getInt(locate(span, index, Integer.BYTES));
    } finally {
      Reference.reachabilityFence(message);
    }
  }

  @Override
  public long getLong(int index) {
    Span span = span();
    try {
      return span.buffer().getLong(locate(span, index, Long.BYTES));
    } finally {
      Reference.reachabilityFence(message);
    }
  }

  @Override
  public void get(int index, byte[] target, int offset, int length) {
    Span span = span();
    try {
      span.buffer().get(locate(span, index, length), target, offset, length);
    } finally {
      Reference.reachabilityFence(message);
    }
  }

  @Override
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

  @Override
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

  @Override
  public byte[] toArray() {
    byte[] copy = new byte[length()];
    get(0, copy, 0, copy.length);
    return copy;
  }

  @Override
  public ByteBuffer asByteBuffer() {
    message.keepUntilClosed();
    return view();
  }

  @Override
  public MemorySegment asSegment() {
    return MemorySegment.ofBuffer(asByteBuffer());
  }

  /**
   * Returns the span of the front or the data. Its first {@link #skipped} bytes are the message's
   * context, and not the application's.
   */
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
  MessageView message() {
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
