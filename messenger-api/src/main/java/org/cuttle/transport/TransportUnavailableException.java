package org.cuttle.transport;

import java.io.IOException;

/**
 * This machine cannot use a transport, whoever the peer is. Names the cause and the cure. It holds
 * no buffer, and any thread may read it.
 */
public final class TransportUnavailableException extends IOException {
  private static final long serialVersionUID = -6477511481399883504L;

  private final String reason;
  private final String cure;

  /** Makes one that names no cure apart from its message. */
  public TransportUnavailableException(String message) {
    this(message, "");
  }

  /**
   * Makes one whose message is the two together. The doctor shows them apart.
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
