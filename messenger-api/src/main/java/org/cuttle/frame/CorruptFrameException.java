package org.cuttle.frame;

import java.io.IOException;

/** The link damaged some bytes. That is the link's fault, not the peer's: a session may resume. */
public final class CorruptFrameException extends IOException {
  public CorruptFrameException(String message) {
    super(message);
  }
}
