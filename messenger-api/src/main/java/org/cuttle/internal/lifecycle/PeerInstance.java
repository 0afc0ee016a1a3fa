package org.cuttle.internal.lifecycle;

import java.security.cert.X509Certificate;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.status.Node;
import org.jspecify.annotations.Nullable;

/**
 * The key under which a connection to a peer is found, whatever address the peer was reached at. It
 * names one lane to one <i>run</i> of the peer's messenger, so a peer that restarts has a new key.
 * The peer proves in each handshake that it owns the public {@code key}, so no other process can
 * pass for this run. Immutable.
 */
public record PeerInstance(Node node, String type, String key, int lane) {
  public PeerInstance(Greeting greeting, @Nullable X509Certificate certificate, int lane) {
    this(Node.of(greeting, certificate), greeting.type(), greeting.key(), lane);
  }
}
