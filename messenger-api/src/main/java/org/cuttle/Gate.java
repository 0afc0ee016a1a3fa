package org.cuttle;

/** Decides which peers a messenger will talk to. It runs on a worker, and must not block. */
@FunctionalInterface
public interface Gate {
  /**
   * Returns whether to go on with a handshake, whichever end dialled. This is called for every
   * link, before any message moves on that link, and again each time the peer shows a new token to
   * keep the link. If this method throws, the peer is refused.
   */
  boolean admits(Peer peer);
}
