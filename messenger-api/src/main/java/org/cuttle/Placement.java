package org.cuttle;

import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Chooses where the data of a message, a request or a stream's message lands. It runs on the
 * worker, and must not block.
 */
@FunctionalInterface
public interface Placement {
  /**
   * Returns a buffer of at least {@code length} bytes, which the messenger then owns and closes, or
   * null to leave the choice to the messenger. Large data lands in it directly, and data that fits
   * a chunk is copied there. It is asked again if the data has to be sent again from its start.
   *
   * @param front read-only, little-endian, and valid for this call
   */
  @Nullable DataBuffer place(Connection connection, int type, ByteBuffer front, int length);
}
