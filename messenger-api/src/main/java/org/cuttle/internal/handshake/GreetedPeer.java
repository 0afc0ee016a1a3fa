package org.cuttle.internal.handshake;

import java.security.cert.X509Certificate;
import java.util.Optional;
import org.cuttle.Peer;
import org.cuttle.internal.frame.Greeting;
import org.jspecify.annotations.Nullable;

/** A peer, as its greeting and its certificate describe it. */
record GreetedPeer(
    String name, String type, long applicationVersion, Optional<X509Certificate> certificate)
    implements Peer {
  GreetedPeer(Greeting greeting, @Nullable X509Certificate certificate) {
    this(
        greeting.name(),
        greeting.type(),
        greeting.applicationVersion(),
        Optional.ofNullable(certificate));
  }

  @Override
  public String toString() {
    return "'" + name + "' of type '" + type + "'";
  }
}
