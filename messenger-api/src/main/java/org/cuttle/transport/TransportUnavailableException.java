package org.cuttle.transport;

import java.io.IOException;

/**
 * This machine cannot use a transport, whoever the peer is. The exception names the cause and the
 * cure. It holds no buffer, and any thread may read it.
 */
public final class TransportUnavailableException extends IOException {
  private static final long serialVersionUID = -6477511481399883504L;

  private final String reason;
  private final String cure;

  /** Makes an exception with this message, and an empty {@link #cure}. */
  public TransportUnavailableException(String message) {
    this(message, "");
  }

  /**
   * Makes an exception whose message is the reason followed by the cure. {@link org.cuttle.Doctor}
   * shows the two separately.
   *
   * @param reason what is wrong, with no full stop
   * @param cure what to do, in whole sentences
   */
  public TransportUnavailableException(String reason, String cure) {
    super(cure.isEmpty() ? reason : reason + ". " + cure);
    this.reason = reason;
    this.cure = cure;
  }

  /** Returns what is wrong. */
  public String reason() {
    return reason;
  }

  /** Returns what to do about it, which may be empty. */
  public String cure() {
    return cure;
  }
}
