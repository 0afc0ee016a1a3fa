package org.cuttle;

import java.security.cert.X509Certificate;
import org.cuttle.frame.Greeting;
import org.cuttle.tls.Names;
import org.jspecify.annotations.Nullable;

/**
 * One lane to one run of a peer's messenger, under whatever address it was reached. Anyone who has
 * dialled a messenger knows its instance, so who it says that it is, and what its certificate says,
 * count too.
 */
record PeerRun(long instance, int lane, String name, String type, @Nullable String certified) {
  PeerRun(Greeting greeting, @Nullable X509Certificate certificate, int lane) {
    this(
        greeting.instance(),
        lane,
        greeting.name(),
        greeting.type(),
        certificate == null ? null : Names.identity(certificate));
  }
}
