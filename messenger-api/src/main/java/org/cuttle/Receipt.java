package org.cuttle;

/** Learns one message's fate. Called once, on the connection's worker, so it must not block. */
@FunctionalInterface
public interface Receipt {
  /** The message is settled, and any bytes that were lent for it are the caller's again. */
  void settled(Fate fate);
}
