package org.cuttle.internal.link;

import java.io.IOException;
import java.nio.ByteBuffer;

/**
 * One end of the exchange of CHALLENGE, CREDENTIAL and PROOF. It lasts as long as its link, because
 * a token can be asked for again. Only the link's worker calls it.
 */
public interface Authentication {
  /** Returns whether a frame of this kind is due. */
  boolean expects(int kind);

  void onFrame(int kind, ByteBuffer body) throws IOException;

  /** The link is no longer used. */
  void stop();
}
