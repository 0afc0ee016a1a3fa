package org.cuttle.internal.lifecycle;

import java.security.cert.X509Certificate;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.status.Node;
import org.jspecify.annotations.Nullable;

/**
 * One lane to one run of a peer's messenger, under whatever address it was reached. Of these parts,
 * the peer proves its key in each handshake, so nobody else can be found under it.
 */
public record PeerInstance(Node node, String type, String key, int lane) {
  public PeerInstance(Greeting greeting, @Nullable X509Certificate certificate, int lane) {
    this(Node.of(greeting, certificate), greeting.type(), greeting.key(), lane);
  }
}
