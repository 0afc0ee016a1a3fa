package org.cuttle.internal.frame;

import java.io.IOException;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.Destination;
import org.jspecify.annotations.Nullable;

/** The rest of a fragment, which a device fills while later frames arrive. */
public interface Gap {
  Block block();

  /** Returns the caller's buffer, if that is what {@link #block} has just returned. */
  @Nullable Destination destination();

  /** Returns where in the block the next byte belongs. */
  int offset();

  /** Takes that many more bytes. After the last of them the gap must not be used again. */
  void onLanded(int length) throws IOException;
}
