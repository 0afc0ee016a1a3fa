package org.cuttle.internal.frame;

import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;

/** Takes whole frames from a {@link FrameReader}. Only the reader's worker calls it. */
public interface FrameSink {
  /**
   * Vets an intact header, before any memory is taken for its frame. It is asked again if the rest
   * of the frame comes in a later read.
   */
  void admit(Header header) throws IOException;

  /** Takes an intact frame, whose front starts at {@code frontAt}. It is valid for this call. */
  void onFrame(Header header, ByteBuffer bytes, int frontAt) throws IOException;

  /** Takes the body of an intact bundle, from {@code at} to {@code end}, for this call. */
  default void onBundle(int circuit, ByteBuffer bytes, int at, int end) throws IOException {
    throw new ProtocolException("it does not follow Cuttle's handshake");
  }
}
