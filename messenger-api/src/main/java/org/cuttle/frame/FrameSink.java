package org.cuttle.frame;

import java.io.IOException;
import java.nio.ByteBuffer;
import org.cuttle.buffer.Block;

/** Takes frames from a {@link FrameReader}. */
public interface FrameSink {
  /** Vets an intact header, before any memory is taken for its frame. */
  void admit(Header header) throws IOException;

  /** Takes a whole, intact frame, whose front starts at {@code frontAt}. Valid for this call. */
  void onFrame(Header header, ByteBuffer bytes, int frontAt) throws IOException;

  /** Returns where the next {@code length} bytes of an admitted fragment go. */
  default ByteBuffer landing(Header fragment, int length) {
    throw new IllegalStateException("No fragment was admitted");
  }

  /** Returns the block that {@link #landing} has just returned a view of. */
  default Block landingBlock(Header fragment) {
    throw new IllegalStateException("No fragment was admitted");
  }

  /** That many bytes of data had to be copied on their way to this sink. */
  default void onCopied(int bytes) {}

  /** That many bytes were put at the landing. */
  default void onLanded(Header fragment, int length) throws IOException {
    throw new IllegalStateException("No fragment was admitted");
  }
}
