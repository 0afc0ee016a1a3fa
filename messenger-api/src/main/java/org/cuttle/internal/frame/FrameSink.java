package org.cuttle.internal.frame;

import java.io.IOException;
import java.nio.ByteBuffer;

/** Takes whole frames from a {@link FrameReader}. */
public interface FrameSink {
  /** Vets an intact header, before any memory is taken for its frame. */
  void admit(Header header) throws IOException;

  /** Takes an intact frame, whose front starts at {@code frontAt}. It is valid for this call. */
  void onFrame(Header header, ByteBuffer bytes, int frontAt) throws IOException;
}
