package org.cuttle.rdma.wire;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.ProtocolException;
import java.nio.ByteBuffer;

/**
 * The terms that each end sends as the private data of its RDMA connect or accept.
 *
 * @param workerHint which of the acceptor's workers the dialler wants
 * @param slot this link's index in its queue group. The other end puts it in each send, so that
 *     this end finds the link with no search
 * @param bufferBytes the most that one send to this end may carry
 * @param reads how many RDMA Reads this end can make and serve at a time
 */
public record ConnectParameters(int workerHint, int slot, int bufferBytes, int reads, int flags) {
  public static final int MAX_READS = 16;

  /** Flag: it takes part in one-sided transfers. */
  public static final int NOTICES = 1;

  /** Flag: its device has memory windows. */
  public static final int MEMORY_WINDOWS = 2;

  private static final int MAGIC = 0x4C5443C0;
  private static final int REFUSAL_MAGIC = 0x4E5443C0;
  private static final int BYTES = 24;
  private static final int MIN_BUFFER_BYTES = 4096;

  /** What a reject can carry on InfiniBand and RoCE. */
  private static final int MAX_REFUSAL_BYTES = 148;

  public boolean has(int flag) {
    return (flags & flag) != 0;
  }

  /** Returns whether both this end and {@code peer} have a flag. */
  public boolean shares(int flag, ConnectParameters peer) {
    return has(flag) && peer.has(flag);
  }

  public ByteBuffer encode() {
    ByteBuffer out = ByteBuffer.allocate(BYTES).order(LITTLE_ENDIAN);
    return out.putInt(MAGIC)
        .putInt(workerHint)
        .putInt(slot)
        .putInt(bufferBytes)
        .putInt(reads)
        .putInt(flags)
        .flip();
  }

  public static ConnectParameters decode(ByteBuffer privateData) throws ProtocolException {
    ByteBuffer in = privateData.duplicate().order(LITTLE_ENDIAN);
    if (in.remaining() >= BYTES && in.getInt() == MAGIC) {
      ConnectParameters offer =
          new ConnectParameters(in.getInt(), in.getInt(), in.getInt(), in.getInt(), in.getInt());
      if (offer.slot >= 0
          && offer.slot < ImmediateData.SLOTS
          && offer.bufferBytes >= MIN_BUFFER_BYTES
          && offer.reads >= 0) {
        return offer;
      }
    }
    throw new ProtocolException("it does not speak Cuttle's protocol");
  }

  public static ByteBuffer encodeRefusal(String cause) {
    byte[] text = cause.getBytes(UTF_8);
    ByteBuffer out = ByteBuffer.allocate(MAX_REFUSAL_BYTES).order(LITTLE_ENDIAN);
    return out.putInt(REFUSAL_MAGIC).put(text, 0, Math.min(text.length, out.remaining())).flip();
  }

  /** Returns the peer's reason as printable ASCII, or {@code otherwise} if it gave none. */
  public static String decodeRefusal(ByteBuffer privateData, String otherwise) {
    ByteBuffer in = privateData.duplicate().order(LITTLE_ENDIAN);
    if (in.remaining() < Integer.BYTES || in.getInt() != REFUSAL_MAGIC) {
      return otherwise;
    }
    StringBuilder text = new StringBuilder("it refused: ");
    for (byte next; in.hasRemaining() && (next = in.get()) != 0; ) {
      text.append(next >= ' ' && next <= '~' ? (char) next : '?');
    }
    return text.toString();
  }
}
