package org.cuttle.examples.blocks;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.cuttle.Envelope;
import org.cuttle.Message;

/** The requests of the block server. Each has an offset and a length in its front. */
final class BlockProtocol {
  /** The reply's front has the file's size, in the place of an offset. */
  static final int SIZE = 1;

  /** Creates the file if need be, and makes it end at the offset. */
  static final int RESIZE = 2;

  static final int READ = 3;
  static final int WRITE = 4;

  static final int MAX_BLOCK_BYTES = 1 << 20;

  private BlockProtocol() {}

  static Envelope envelope(int type, long offset, int length) {
    return new Envelope(type)
        .front(
            ByteBuffer.allocate(Long.BYTES + Integer.BYTES)
                .order(ByteOrder.LITTLE_ENDIAN)
                .putLong(offset)
                .putInt(length)
                .flip());
  }

  static long offset(Message message) {
    return message.front().getLong(0);
  }

  static int length(Message message) {
    return message.front().getInt(Long.BYTES);
  }
}
