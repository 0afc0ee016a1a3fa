package org.cuttle.internal.session;

import org.jspecify.annotations.Nullable;

/**
 * The answer to an offer: credit for one call's next messages, which an account of their own backs.
 * Only its worker may use it.
 */
public final class Pull {
  final int circuit;
  final long key;

  /** How much is still to come. A pull of nothing tells the peer to drop the call's messages. */
  int bytes;

  /** Null until the peer has been told. */
  @Nullable ReceiveWindow window;

  /** Messages before this position were on their way already, in a one-sided transfer. */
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
   * Has the circuit's window back whatever credit is left. Call it before the account is closed.
   */
  public void end() {
    if (window != null && bytes > 0) {
      window.onPullAbandoned(bytes);
    }
    bytes = 0;
  }
}
