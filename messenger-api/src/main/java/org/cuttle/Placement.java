package org.cuttle;

import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Chooses the buffer into which the data of a message, a request or a stream's message is received.
 * Give one to {@link MessengerBuilder#placement}, or to a stream when you open or take it. It runs
 * on the worker, and must not block.
 */
@FunctionalInterface
public interface Placement {
  /**
   * Returns a buffer of at least {@code length} bytes, which the messenger then owns and closes, or
   * null to leave the choice to the messenger. Large data is received straight into the buffer, and
   * data that fits a {@linkplain MessengerBuilder#chunkSize chunk} is copied there. This method is
   * called again for the same message if its data has to be sent again from the start.
   *
   * @param front the message's front, which is read-only, little-endian, and valid only during this
   *     call
   * @param length the number of bytes of data that the message has
   */
  @Nullable DataBuffer place(Connection connection, int type, ByteBuffer front, int length);
}
