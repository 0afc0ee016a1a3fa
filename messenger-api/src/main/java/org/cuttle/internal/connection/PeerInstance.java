package org.cuttle.internal.connection;

import java.security.cert.X509Certificate;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.tls.Names;
import org.jspecify.annotations.Nullable;

/**
 * One lane to one run of a peer's messenger, under whatever address it was reached. Anyone who has
 * dialled a messenger knows its instance number and could claim it. So the name, the type and the
 * certificate are part of this key too.
 */
public record PeerInstance(
    long instance, int lane, String name, String type, @Nullable String certified) {
  public PeerInstance(Greeting greeting, @Nullable X509Certificate certificate, int lane) {
    this(
        greeting.instance(),
        lane,
        greeting.name(),
        greeting.type(),
        certificate == null ? null : Names.identity(certificate));
  }
}
