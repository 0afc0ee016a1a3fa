package org.cuttle.internal.lifecycle;

import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.link.FramedLink;

/** Finds links for a connection that may dial. Only the connection's worker calls it. */
public interface Redialer {
  /** Starts to dial, after any backoff, because the session has no link. */
  void redial();

  /**
   * Gives the next redial the longest backoff, since what ended the last session may well end the
   * next.
   */
  void backOff();

  /** A call waits for a link, so the next dial should come soon. */
  void hurry();

  /** The session has a link, whichever end dialled it. */
  void onLinked(FramedLink link, Greeting peer);

  /** Returns whether a link that this end dialled is up and in its handshake. */
  boolean isGreeting();

  void stop();
}
