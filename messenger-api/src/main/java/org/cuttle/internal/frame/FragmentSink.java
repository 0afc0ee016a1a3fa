package org.cuttle.internal.frame;

import java.io.IOException;
import java.nio.ByteBuffer;
import org.cuttle.internal.buffer.Block;

/**
 * Takes the data of the FRAGMENT frames that a {@link FrameSink} has admitted. The {@link
 * FrameReader} does not buffer that data: it asks this sink where the bytes belong, and they go
 * straight there. Only the reader's worker calls it.
 */
public interface FragmentSink {
  /**
   * Returns the destination of a fragment's next {@code length} bytes, or of as many of them as lie
   * side by side.
   */
  ByteBuffer landing(Header fragment, int length);

  /** Returns the block that {@link #landing} has just returned a view of. */
  Block landingBlock(Header fragment);

  /** That many bytes were put at the destination. */
  void onLanded(Header fragment, int length) throws IOException;

  /**
   * Sets the fragment's last {@code length} bytes aside. Its circuit's later frames wait for them.
   */
  Gap reserve(Header fragment, int length);

  /** That many bytes of data, of a fragment or of a whole frame, had to be copied on their way. */
  void onCopied(int bytes);
}
