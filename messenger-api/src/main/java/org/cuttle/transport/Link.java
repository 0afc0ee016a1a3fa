package org.cuttle.transport;

import java.io.IOException;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** An ordered stream of bytes in each direction. Only its worker may use it. */
public interface Link {
  /**
   * Consumes as much of {@code pieces} as the link has room for. If some remain, {@link
   * LinkHandler#onWritable} follows. A link that has failed or been closed consumes nothing.
   *
   * <p>When this returns the link has finished with the consumed bytes, unless they lie in the send
   * Cluster: it may retain that chunk, and read them until the peer has them. It may also retain a
   * bulk piece's {@link Loan}.
   */
  void write(Pieces pieces) throws IOException;

  /**
   * Returns its way of reaching published memory, or null if the owner's worker must serve that.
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
