package org.cuttle.transport;

import java.io.IOException;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/**
 * One transport-level connection to a peer, such as a socket, which carries an ordered run of bytes
 * in each direction. Only its worker may use it.
 */
public interface Link {
  /**
   * Consumes as much of {@code pieces} as the link has room for. If some remain, {@link
   * LinkHandler#onWritable} follows. A link that has failed or been closed consumes nothing.
   *
   * <p>When this returns the link has finished with the consumed bytes, unless they lie in the send
   * Cluster or in a bulk piece. The link may retain a chunk of the send Cluster, and go on reading
   * its bytes until the peer has them. To go on reading a bulk piece, the link retains the piece's
   * {@link Loan}.
   */
  void write(Pieces pieces) throws IOException;

  /**
   * Returns this link's way of reaching published memory directly, or null if it has none. A worker
   * of the memory's owner then serves each get and put.
   */
  default @Nullable DirectAccess directAccess() {
    return null;
  }

  /** Returns the peer's address. */
  InetSocketAddress remoteAddress();

  /** Returns this end's address, or the wildcard with port 0 if it has none. */
  default InetSocketAddress localAddress() {
    return new InetSocketAddress(0);
  }

  /** Ends the link, which may lose bytes in flight. The handler is never called again. */
  void close();
}
