package org.cuttle.transport;

import java.io.IOException;

/**
 * A link that a peer has asked for. Exactly one of its methods is called, once. It passes from the
 * listening worker to the chosen one.
 */
public interface Incoming {
  /** Makes the link, on the chosen worker and its driver. If it throws, it has freed everything. */
  Link open(Driver driver, LinkHandler handler) throws IOException;

  /** Turns the peer away. Any thread may call it. */
  void discard();
}
