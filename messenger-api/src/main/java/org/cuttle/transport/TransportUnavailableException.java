package org.cuttle.transport;

import java.io.IOException;

/**
 * This machine cannot use a transport, whoever the peer is. Names the cause and the cure. It holds
 * no buffer, and any thread may read it.
 */
public final class TransportUnavailableException extends IOException {
  /**
   * Makes one from a message whose first sentence is the cause. The doctor gives the rest as the
   * cure.
   */
  public TransportUnavailableException(String message) {
    super(message);
  }
}
