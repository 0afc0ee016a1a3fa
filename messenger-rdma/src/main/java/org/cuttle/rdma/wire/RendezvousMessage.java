package org.cuttle.rdma.wire;

import java.net.ProtocolException;
import java.nio.ByteBuffer;

/**
 * A <i>notice</i>: a control message that the two ends of a link exchange about a one-sided
 * transfer. This class defines the layout, and an instance is a reusable decoded copy that only one
 * worker may use. Each notice is a send of its own, and is not part of the ordered run of bytes
 * that the link carries. A transfer takes one of two courses, in which {@code ->} is from the
 * data's sender to its receiver:
 *
 * <pre>
 * Read:  OFFER -&gt;   (the receiver reads)                        &lt;- DONE
 * Write: ASK -&gt;     &lt;- GRANT   (the sender writes)   WRITTEN -&gt;   &lt;- DONE
 * </pre>
 *
 * DECLINE may answer an OFFER or an ASK. The bytes then go as sends, behind DATA notices.
 */
public final class RendezvousMessage {
  public static final int BYTES = 28;

  /** No two transfers that are under way in one direction have ids that are equal modulo this. */
  public static final int MAX_TRANSFERS = 512;

  public static final int OFFER = 1;
  public static final int ASK = 2;
  public static final int WRITTEN = 3;
  public static final int GRANT = 4;
  public static final int DECLINE = 5;
  public static final int DONE = 6;
  public static final int DATA = 7;

  private static final int ID = 20;
  private static final int IMMEDIATE = 24;

  public int kind;
  public int length;
  public long address;
  public int key;
  public int id;

  /** Whether the send that brought it also shut one of this end's memory windows, and which. */
  public boolean invalidated;

  public int invalidatedKey;

  public static void write(
      ByteBuffer out, int at, int kind, int id, int length, long address, int key, int immediate) {
    out.putInt(at, kind).putInt(at + 4, length).putLong(at + 8, address).putInt(at + 16, key);
    out.putInt(at + ID, id).putInt(at + IMMEDIATE, immediate);
  }

  /**
   * A send that shuts a memory window carries the key in place of its immediate data. So the notice
   * itself has a copy of the immediate data, which this method reads.
   */
  public static int immediate(ByteBuffer in, int at) {
    return in.getInt(at + IMMEDIATE);
  }

  public RendezvousMessage read(ByteBuffer in, int at, int bytes) throws ProtocolException {
    if (bytes < BYTES) {
      throw new ProtocolException("its notice of a transfer is cut short");
    }
    kind = in.getInt(at);
    length = in.getInt(at + 4);
    address = in.getLong(at + 8);
    key = in.getInt(at + 16);
    id = in.getInt(at + ID);
    if (kind < OFFER || kind > DATA || length <= 0 || (kind == DATA && length != bytes - BYTES)) {
      throw new ProtocolException(
          "its notice of a transfer has kind %d and length %d".formatted(kind, length));
    }
    return this;
  }

  public boolean isFromSender() {
    return kind <= WRITTEN || kind == DATA;
  }

  public ProtocolException outOfPlace() {
    return new ProtocolException("its notice of kind " + kind + " belongs to no transfer");
  }
}
