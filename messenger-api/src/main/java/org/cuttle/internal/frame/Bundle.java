package org.cuttle.internal.frame;

import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;

/**
 * The layout of a BUNDLE frame, which carries several small messages, end to end, under one
 * checksum. Its header is shorter than a {@link Header}. Each message starts with a <i>prefix</i>,
 * which is the first half of a {@link Header} and has the message's kind, lengths and type.
 *
 * <p>The header has three words of four bytes. The first has the kind, the circuit and the body's
 * length. The second is the first with every bit inverted, so that a damaged length is caught
 * before the reader waits for that many bytes. The third is the body's checksum XOR the first word.
 *
 * <p>Any thread may call these methods.
 */
public final class Bundle {
  public static final int HEADER_BYTES = 12;
  public static final int PREFIX_BYTES = 12;

  /** Small enough that a peer can start on one bundle while the next is being written. */
  public static final int MAX_BODY_BYTES = 8 * 1024 - HEADER_BYTES;

  /**
   * A message is bundled only if its front and data together are no larger than this. Up to this
   * size, copying a message costs less than giving it checksums of its own.
   */
  public static final int MAX_MESSAGE_BYTES = Greeting.MIN_MAX_DATA_BYTES;

  private Bundle() {}

  public static void writeHeader(
      ByteBuffer bytes, int at, int circuit, int bodyBytes, int bodyChecksum) {
    int first = Header.BUNDLE | circuit << 8 | bodyBytes << 16;
    bytes.putLong(at, (long) ~first << 32 | Integer.toUnsignedLong(first));
    bytes.putInt(at + Long.BYTES, bodyChecksum ^ first);
  }

  /** Takes the first eight bytes of a header, and returns the length of the body. */
  static int checkedBodyBytes(long word) throws IOException {
    if ((int) word != ~(int) (word >>> 32)) {
      throw new CorruptFrameException("a frame's header fails its checksum", false);
    }
    int bodyBytes = (int) word >>> 16;
    if (bodyBytes > MAX_BODY_BYTES) {
      throw new ProtocolException("a bundle claims " + bodyBytes + " bytes");
    }
    return bodyBytes;
  }

  /** Returns the checksum that the body must have, if the header at {@code at} is to be right. */
  static int bodyChecksum(ByteBuffer bytes, int at, long word) {
    return bytes.getInt(at + Long.BYTES) ^ (int) word;
  }

  public static void writePrefix(
      ByteBuffer bytes, int at, int kind, int flags, int frontLength, int dataLength, int type) {
    bytes.putLong(at, kind | flags << 8 | (long) frontLength << 16 | (long) dataLength << 32);
    bytes.putInt(at + Long.BYTES, type);
  }

  // In the methods below, a word is the first eight bytes of a message's prefix.

  public static int kindOf(long word) {
    return (int) word & 0xFF;
  }

  public static int flagsOf(long word) {
    return (int) word >>> 8 & 0xFF;
  }

  /** Returns the front's length. That includes the request's id, in the kinds that have one. */
  public static int frontLengthOf(long word) {
    return (int) word >>> 16;
  }

  public static int dataLengthOf(long word) {
    return (int) (word >>> 32);
  }

  /**
   * Returns the whole length of the message whose prefix is at {@code at}. It checks nothing, so it
   * is only for messages that this end has encoded.
   */
  public static int lengthAt(ByteBuffer bytes, int at) {
    return lengthOf(bytes.getLong(at));
  }

  public static int lengthOf(long word) {
    return PREFIX_BYTES + frontLengthOf(word) + dataLengthOf(word);
  }

  /**
   * Returns the first eight bytes of the prefix at {@code at}, in a peer's bundle that ends at
   * {@code end}. Throws unless the lengths in that prefix describe a small message that lies within
   * the bundle.
   */
  public static long checkedWord(ByteBuffer bytes, int at, int end) throws ProtocolException {
    if (end - at >= PREFIX_BYTES) {
      long word = bytes.getLong(at);
      if (isSmall(frontLengthOf(word) - Header.idBytes(kindOf(word)))
          && isSmall(dataLengthOf(word))
          && lengthOf(word) <= end - at) {
        return word;
      }
    }
    throw new ProtocolException("a bundle holds something that is not a message");
  }

  /** Returns how much of a peer's bundle is its messages' data. */
  public static int dataBytes(ByteBuffer bytes, int start, int end) throws ProtocolException {
    int sum = 0;
    for (int at = start; at < end; ) {
      long word = checkedWord(bytes, at, end);
      sum += dataLengthOf(word);
      at += lengthOf(word);
    }
    return sum;
  }

  private static boolean isSmall(int length) {
    return Integer.compareUnsigned(length, MAX_MESSAGE_BYTES) <= 0;
  }
}
