package org.cuttle.rdma.wire;

import java.net.ProtocolException;
import java.nio.ByteBuffer;

/**
 * What the two ends of a link say to each other about a one-sided transfer: its layout, and a
 * reusable decoded copy. Each is a send of its own, outside the link's stream of bytes.
 *
 * <pre>
 * Read:  OFFER -&gt;   (the receiver reads)                        &lt;- DONE
 * Write: ASK -&gt;     &lt;- GRANT   (the sender writes)   WRITTEN -&gt;   &lt;- DONE
 * </pre>
 *
 * DECLINE may answer an OFFER or an ASK, and the bytes then go as sends.
 */
public final class RendezvousMessage {
  public static final int BYTES = 20;

  public static final int NONE = 0;
  public static final int OFFER = 1;
  public static final int ASK = 2;
  public static final int WRITTEN = 3;
  public static final int GRANT = 4;
  public static final int DECLINE = 5;
  public static final int DONE = 6;

  public int kind;
  public int length;
  public long address;
  public int key;

  public static void write(ByteBuffer out, int at, int kind, int length, long address, int key) {
    out.putInt(at, kind).putInt(at + 4, length).putLong(at + 8, address).putInt(at + 16, key);
  }

  public RendezvousMessage read(ByteBuffer in, int at, int bytes) throws ProtocolException {
    if (bytes < BYTES) {
      throw new ProtocolException("its notice of a transfer is cut short");
    }
    kind = in.getInt(at);
    length = in.getInt(at + 4);
    address = in.getLong(at + 8);
    key = in.getInt(at + 16);
    if (kind < OFFER || kind > DONE || length <= 0) {
      throw new ProtocolException(
          "its notice of a transfer has kind %d and length %d".formatted(kind, length));
    }
    return this;
  }

  public boolean isFromSender() {
    return kind <= WRITTEN;
  }

  public ProtocolException outOfPlace() {
    return new ProtocolException("its notice of kind " + kind + " belongs to no transfer");
  }
}
