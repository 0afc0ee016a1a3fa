package org.cuttle.internal.frame;

import java.net.ProtocolException;
import java.nio.ByteBuffer;

/**
 * The body of a BUNDLE frame: small messages, end to end, under the frame's one checksum. Each
 * starts with the first half of a {@link Header}, which has its kind, lengths and type.
 */
public final class Bundle {
  public static final int PREFIX_BYTES = 12;

  /** Up to this much front and data, checksums of its own would cost a message more than a copy. */
  public static final int MAX_MESSAGE_BYTES = Greeting.MIN_MAX_DATA_BYTES;

  private Bundle() {}

  public static void writePrefix(
      ByteBuffer bytes, int at, int kind, int flags, int frontLength, int dataLength, int type) {
    bytes.putLong(at, kind | flags << 8 | (long) frontLength << 16 | (long) dataLength << 32);
    bytes.putInt(at + Long.BYTES, type);
  }

  /** Reads a prefix into {@code header}, and returns the whole length of its message. */
  public static int readPrefix(Header header, ByteBuffer bytes, int at) {
    header.readPrefix(bytes, at);
    return PREFIX_BYTES + header.frontLength + header.dataLength;
  }

  /** Returns how much of a peer's bundle is its messages' data. It overwrites {@code scratch}. */
  public static int dataBytes(Header scratch, ByteBuffer bytes, int start, int end)
      throws ProtocolException {
    int sum = 0;
    for (int at = start; at < end; sum += scratch.dataLength) {
      at += readChecked(scratch, bytes, at, end);
    }
    return sum;
  }

  /** As {@link #readPrefix}, for a peer's bundle that ends at {@code end}. */
  public static int readChecked(Header header, ByteBuffer bytes, int at, int end)
      throws ProtocolException {
    if (end - at >= PREFIX_BYTES) {
      int length = readPrefix(header, bytes, at);
      if (header.kind >= Header.MESSAGE
          && header.kind <= Header.SIGNAL
          && header.frontLength >= Header.idBytes(header.kind)
          && header.dataLength >= 0
          && header.dataLength <= MAX_MESSAGE_BYTES
          && header.frontLength - Header.idBytes(header.kind) <= MAX_MESSAGE_BYTES
          && length <= end - at) {
        return length;
      }
    }
    throw new ProtocolException("a bundle holds something that is not a message");
  }
}
