package org.cuttle.internal.frame;

import java.net.ProtocolException;
import java.nio.ByteBuffer;

/**
 * The header of 24 bytes that starts every frame but a {@link Bundle}. This class defines the
 * header's layout and the kinds of frame. An instance holds the decoded fields of one header, and
 * is reused for the next. One thread at a time may use an instance.
 */
public final class Header {
  public static final int BYTES = 24;

  // GOODBYE's types.

  /** The connection was closed. */
  public static final int CLOSED = 0;

  /** The whole messenger is stopping, and may be started again. */
  public static final int SHUTDOWN = 1;

  /** Only the link ends, because the dialler's token has expired. */
  public static final int TOKEN_EXPIRED = 2;

  // The kinds of frame. No text protocol starts with such a byte, so a client that speaks another
  // protocol is recognised by its first byte.
  public static final int CREDENTIAL = 0xB9;
  public static final int PROOF = 0xBA;
  public static final int CHALLENGE = 0xBB;
  public static final int OFFER = 0xBC;
  public static final int PULL = 0xBD;
  public static final int RECALL = 0xBE;
  public static final int DEMAND = 0xBF;
  public static final int HELLO = 0xC1;
  public static final int WELCOME = 0xC2;
  public static final int REFUSE = 0xC3;
  public static final int SYNC = 0xC4;
  public static final int ACK = 0xC5;
  public static final int KEEPALIVE = 0xC6;
  public static final int GOODBYE = 0xC7;

  public static final int FRAGMENT = 0xC9;
  public static final int BUNDLE = 0xCA;
  public static final int MESSAGE = 0xCB;
  public static final int REQUEST = 0xCC;
  public static final int REPLY = 0xCD;
  public static final int FAILURE = 0xCE;
  public static final int STREAM = 0xCF;
  public static final int SIGNAL = 0xD0;

  /** Flag: the message's data follows in FRAGMENT frames. */
  public static final int FRAGMENTED = 0x20;

  /** Flag: the sender is waiting for this message, or this fragment, to be acknowledged. */
  public static final int ACK_NOW = 0x40;

  /** Flag: the message's front starts with a {@link CallContext}, after any id. */
  public static final int HAS_CONTEXT = 0x80;

  public static final int MAX_CONTROL_BYTES = 2048;
  public static final int MAX_TOKEN_BYTES = 16 * 1024;
  public static final int MAX_FRONT_BYTES = 32 * 1024;

  /**
   * The largest frame that a receiver must hold in one piece. The limit does not apply to
   * fragments, whose bytes go straight to their message's buffer.
   */
  public static final int MAX_WHOLE_FRAME_BYTES = 128 * 1024;

  public static final int CIRCUIT_MASK = 0x1F;

  private static final int TYPE = 8;
  private static final int FRONT_CHECKSUM = 12;
  private static final int DATA_CHECKSUM = 16;
  private static final int HEADER_CHECKSUM = 20;

  public int kind;

  /** The circuit's number, and the flags. */
  public int flags;

  /** The front's length. It includes the request's id, in the kinds that have one. */
  public int frontLength;

  public int dataLength;
  public int type;
  public int frontChecksum;
  public int dataChecksum;

  public static boolean isKind(int firstByte) {
    return (firstByte >= HELLO && firstByte <= SIGNAL)
        || (firstByte >= CREDENTIAL && firstByte <= DEMAND);
  }

  /** Returns how many bytes at the start of the front are the request's id. */
  public static int idBytes(int kind) {
    return kind >= REQUEST ? Long.BYTES : 0;
  }

  public static boolean isIntact(ByteBuffer view, int at, Checksum checksum) {
    return view.getInt(at + HEADER_CHECKSUM) == checksum.of(view, at, HEADER_CHECKSUM);
  }

  public int circuit() {
    return flags & CIRCUIT_MASK;
  }

  public boolean has(int flag) {
    return (flags & flag) != 0;
  }

  public boolean isAboutAuthentication() {
    return kind <= CHALLENGE;
  }

  public boolean isControl() {
    return kind < FRAGMENT;
  }

  /** Returns the length of the header, the front and any data that is in this very frame. */
  public int frameBytes() {
    return BYTES + frontLength + (has(FRAGMENTED) ? 0 : dataLength);
  }

  /** Starts a header with no front and no data. */
  public Header reset(int kind, int flags, int type) {
    this.kind = kind;
    this.flags = flags;
    this.type = type;
    frontLength = 0;
    dataLength = 0;
    frontChecksum = 0;
    dataChecksum = 0;
    return this;
  }

  public void read(ByteBuffer bytes, int at) {
    long word = bytes.getLong(at);
    kind = Bundle.kindOf(word);
    flags = Bundle.flagsOf(word);
    frontLength = Bundle.frontLengthOf(word);
    dataLength = Bundle.dataLengthOf(word);
    type = bytes.getInt(at + TYPE);
    frontChecksum = bytes.getInt(at + FRONT_CHECKSUM);
    dataChecksum = bytes.getInt(at + DATA_CHECKSUM);
  }

  public void write(ByteBuffer view, int at, Checksum checksum) {
    Bundle.writePrefix(view, at, kind, flags, frontLength, dataLength, type);
    view.putInt(at + FRONT_CHECKSUM, frontChecksum);
    view.putInt(at + DATA_CHECKSUM, dataChecksum);
    view.putInt(at + HEADER_CHECKSUM, checksum.of(view, at, HEADER_CHECKSUM));
  }

  /** Checks the limits that hold whatever state the link is in. */
  void checkLengths() throws ProtocolException {
    int id = idBytes(kind);
    int maxFront = isControl() ? MAX_CONTROL_BYTES : kind < MESSAGE ? 0 : MAX_FRONT_BYTES + id;
    int maxData =
        isControl()
            ? 0
            : kind == FRAGMENT || has(FRAGMENTED)
                ? Integer.MAX_VALUE
                : MAX_WHOLE_FRAME_BYTES - BYTES - frontLength;
    int minData = kind == FRAGMENT || has(FRAGMENTED) ? 1 : 0;
    if ((kind < MESSAGE && has(FRAGMENTED))
        || frontLength < id
        || frontLength > maxFront
        || dataLength < minData
        || dataLength > maxData) {
      throw new ProtocolException(
          "a frame of kind 0x%X claims a front of %d bytes and data of %d"
              .formatted(kind, frontLength, Integer.toUnsignedLong(dataLength)));
    }
  }
}
