package org.cuttle.internal.frame;

import java.io.IOException;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.Destination;
import org.jspecify.annotations.Nullable;

/**
 * The place in a message's buffer for the rest of a fragment's data, which a device fills by a
 * one-sided transfer while later frames go on arriving. Only the link's worker may use it.
 */
public interface Gap {
  Block block();

  /** Returns the caller's buffer, if that is what {@link #block} has just returned. */
  @Nullable Destination destination();

  /** Returns where in the block the next byte belongs. */
  int offset();

  /** Takes that many more bytes. After the last of them the gap must not be used again. */
  void onLanded(int length) throws IOException;
}
