package org.cuttle.internal.lifecycle;

import java.security.cert.X509Certificate;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.status.Node;
import org.jspecify.annotations.Nullable;

/**
 * One lane to one run of a peer's messenger, under whatever address it was reached. The peer proves
 * in each handshake that it owns {@code key}, so no other process can pass for this run.
 */
public record PeerInstance(Node node, String type, String key, int lane) {
  public PeerInstance(Greeting greeting, @Nullable X509Certificate certificate, int lane) {
    this(Node.of(greeting, certificate), greeting.type(), greeting.key(), lane);
  }
}
