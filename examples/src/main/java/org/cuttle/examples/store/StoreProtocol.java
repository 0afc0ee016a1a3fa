package org.cuttle.examples.store;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.nio.ByteBuffer;
import org.cuttle.Envelope;
import org.cuttle.Message;

/**
 * The store's calls. The front of each message has an object's id (8 bytes), an offset (8 bytes)
 * and one more number (4 bytes). Objects never change, so any call may be repeated.
 */
public final class StoreProtocol {
  /** A listing has an entry for each part of this size. */
  public static final int EXTENT_BYTES = 64 * 1024;

  /** The data is the object. If the call is a stream, the data of its messages is. */
  static final int PUT = 1;

  /** As PUT, from the primary to a replica. */
  static final int REPLICATE = 2;

  /** The number is a length. */
  static final int GET = 3;

  /** A stream, in which the server sends the whole object. */
  static final int DOWNLOAD = 4;

  /** A stream, in which the server sends a front for each extent. The number is its CRC32C. */
  static final int LIST = 5;

  // The codes of failures.
  static final int NO_SUCH_OBJECT = 1;
  static final int NO_REPLICA = 2;
  static final int FAILED = 3;

  private StoreProtocol() {}

  /**
   * Returns a request that fails at once if its node is away, so that another node can be asked.
   */
  static Envelope envelope(int type, long id, long offset, int number) {
    return new Envelope(type)
        .front(
            ByteBuffer.allocate(20)
                .order(LITTLE_ENDIAN)
                .putLong(id)
                .putLong(offset)
                .putInt(number)
                .flip())
        .failFast();
  }

  static long idOf(Message message) {
    return message.front().getLong(0);
  }

  static long offsetOf(Message message) {
    return message.front().getLong(8);
  }

  static int numberOf(Message message) {
    return message.front().getInt(16);
  }
}
