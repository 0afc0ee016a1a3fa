package org.cuttle.internal.session;

import org.jspecify.annotations.Nullable;

/**
 * This end's answer to an OFFER, with which the peer has said that one call's next messages are
 * waiting for credit. A pull gives credit for just those messages. The memory for that credit comes
 * from a separate account, and not from the account of the circuit's window. Only the session's
 * worker may use it.
 */
public final class Pull {
  final int circuit;
  final long key;

  /** How much is still to come. A pull of 0 bytes tells the peer to drop the call's messages. */
  int bytes;

  /** Null until the peer has been told. */
  @Nullable ReceiveWindow window;

  /**
   * The position in the circuit at which the pulled messages can start. Earlier messages were
   * already on their way, in or behind a one-sided transfer, when the PULL was written.
   */
  long from;

  Pull(int circuit, long key, int bytes) {
    this.circuit = circuit;
    this.key = key;
    this.bytes = bytes;
  }

  /**
   * Counts a message of its call. Returns false if the message cannot have come under this pull.
   */
  public boolean take(int circuitBytes) {
    if (window == null || window.position() < from || circuitBytes > bytes) {
      return false;
    }
    bytes -= circuitBytes;
    window.onPulledArrived(circuitBytes);
    return true;
  }

  public boolean isComplete() {
    return bytes == 0;
  }

  /**
   * Ends the pull. The peer keeps any credit that it has not used, so the circuit's window must
   * provide the memory for that credit from now on. Call it before the pull's account is closed.
   */
  public void end() {
    if (window != null && bytes > 0) {
      window.onPullAbandoned(bytes);
    }
    bytes = 0;
  }
}
