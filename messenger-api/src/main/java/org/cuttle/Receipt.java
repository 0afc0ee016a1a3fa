package org.cuttle;

/** Learns one message's fate. Called once, on the connection's worker, so it must not block. */
@FunctionalInterface
public interface Receipt {
  /**
   * Called when the message's fate is known. Any bytes that were {@linkplain Connection#lend lent}
   * for the message are the caller's again.
   */
  void settled(Fate fate);
}
