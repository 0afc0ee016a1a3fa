package org.cuttle;

/** Decides which peers a messenger will talk to. It runs on a worker, and must not block. */
@FunctionalInterface
public interface Gate {
  /**
   * Returns whether to go on with a handshake, whichever end dialled. It is asked for every link,
   * before any message moves on that, and again for each token that renews the link. If it throws,
   * the peer is refused.
   */
  boolean admits(Peer peer);
}
