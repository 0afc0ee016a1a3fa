package org.cuttle.internal.message;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.Objects;
import java.util.zip.CRC32C;
import org.cuttle.Payload;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.Span;

/**
 * The implementation of {@link Payload}: the front or the data of whichever message its {@link
 * MessageView} shows at the moment. It holds no bytes itself, so it is valid for as long as the
 * message is, and on the same threads.
 */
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
      return isScattered(span) ? copy(index, 1).get() : span.buffer().get(locate(span, index, 1));
    } finally {
      Reference.reachabilityFence(message);
    }
  }

  @Override
  public int getInt(int index) {
    Span span = span();
    try {
      return isScattered(span)
          ? copy(index, Integer.BYTES).getInt()
          : span.buffer().getInt(locate(span, index, Integer.BYTES));
    } finally {
      Reference.reachabilityFence(message);
    }
  }

  @Override
  public long getLong(int index) {
    Span span = span();
    try {
      return isScattered(span)
          ? copy(index, Long.BYTES).getLong()
          : span.buffer().getLong(locate(span, index, Long.BYTES));
    } finally {
      Reference.reachabilityFence(message);
    }
  }

  @Override
  public void get(int index, byte[] target, int offset, int length) {
    Span span = span();
    try {
      int at = locate(span, index, length);
      if (isScattered(span)) {
        requireNonNull(span.block())
            .read(at, ByteBuffer.wrap(target, offset, length), offset, length);
      } else {
        span.buffer().get(at, target, offset, length);
      }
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
      for (int written = 0; written < length(); ) {
        written += file.write(contiguousFrom(written), position + written);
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

  /** Returns all the bytes. If they lie in several parts, the result is a copy on the heap. */
  private ByteBuffer view() {
    ByteBuffer first = contiguousFrom(0);
    return (first.remaining() == length() ? first : copy(0, length()))
        .asReadOnlyBuffer()
        .order(LITTLE_ENDIAN);
  }

  /** Returns a view of the bytes from {@code index} on, as far as they lie side by side. */
  private ByteBuffer contiguousFrom(int index) {
    Span span = span();
    int length = length() - index;
    int at = locate(span, index, length);
    if (length == 0 || !isScattered(span)) {
      return span.buffer().slice(length == 0 ? 0 : at, length);
    }
    Block list = requireNonNull(span.block());
    return requireNonNull(list.slice(at, Math.min(length, list.contiguousBytes(at))));
  }

  private ByteBuffer copy(int index, int length) {
    byte[] bytes = new byte[length];
    get(index, bytes, 0, length);
    return ByteBuffer.wrap(bytes).order(LITTLE_ENDIAN);
  }

  private static boolean isScattered(Span span) {
    Block block = span.block();
    return block != null && block.list() != null;
  }

  private int locate(Span span, int index, int length) {
    int skipped = skipped();
    return span.offset()
        + skipped
        + Objects.checkFromIndexSize(index, length, span.length() - skipped);
  }
}
