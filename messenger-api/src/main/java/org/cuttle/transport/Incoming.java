package org.cuttle.transport;

import java.io.IOException;

/**
 * A link that a peer has asked for, and that no worker has taken yet. The listening driver passes
 * it to {@link DriverHost#accept}, which hands it to the worker that will serve the link. Exactly
 * one of its methods is called, once.
 */
public interface Incoming {
  /**
   * Makes the link, on the chosen worker and its driver. If this method throws, it must first free
   * everything that it holds.
   */
  Link open(Driver driver, LinkHandler handler) throws IOException;

  /** Turns the peer away. Any thread may call it. */
  void discard();
}
