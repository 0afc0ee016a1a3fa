package org.cuttle.internal.handshake;

import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/**
 * One way to reach a peer: a transport and an address.
 *
 * @param headStarts how long it waits in a {@link Race} before it starts, in units of one head
 *     start
 * @param path which of the peer's devices it leads to, or null unless it is on the best transport
 */
public record Route(
    String scheme, InetSocketAddress address, int headStarts, Routes.@Nullable Path path) {
  Route after(int count) {
    return new Route(scheme, address, count, path);
  }

  /** Returns whether its address came from the peer, and not from the application. */
  boolean isLearnt() {
    return path != null && path.learnt != null;
  }
}
