package org.cuttle.internal.frame;

import java.io.IOException;

/**
 * Thrown when the bytes from a link fail a checksum, or are not a frame at all. That is taken to be
 * the link's fault and not the peer's, so the session may resume on a new link.
 */
public sealed class CorruptFrameException extends IOException {
  private final boolean inData;

  public CorruptFrameException(String message, boolean inData) {
    super(message);
    this.inData = inData;
  }

  /**
   * Returns whether it was a message's data, which its sender could be getting wrong every time.
   */
  public boolean isInData() {
    return inData;
  }

  /** The bytes are TLS. In a handshake, that means that only the other end has it turned on. */
  public static final class UnexpectedTls extends CorruptFrameException {
    UnexpectedTls() {
      super("it speaks TLS, and this end does not", false);
    }
  }
}
