package org.cuttle.internal.handshake;

import java.security.cert.X509Certificate;
import org.cuttle.Peer;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.runtime.Callbacks;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.telemetry.Warnings;
import org.cuttle.internal.text.Text;
import org.jspecify.annotations.Nullable;

/** Decides whether a peer may have a link at all, whichever end dialled. */
final class Admission {
  private final Settings settings;
  private final Warnings warnings;

  Admission(Settings settings, Warnings warnings) {
    this.settings = settings;
    this.warnings = warnings;
  }

  /**
   * Returns why not, in words that may be sent to that peer, or null.
   *
   * @param wantedType the type that the application has dialled for, if any
   */
  @Nullable String objectionTo(Greeting greeting, Peer peer, @Nullable String wantedType) {
    if (wantedType != null && !wantedType.equals(peer.type())) {
      return "its type is '%s', not '%s'".formatted(peer.type(), wantedType);
    }
    if (!greeting.cluster().equals(Text.inert(settings.cluster))) {
      return "'%s' is of another cluster, '%s'".formatted(peer.name(), greeting.cluster());
    }
    boolean typeMatters =
        wantedType != null || settings.gate != null || !settings.configuredTypes().isEmpty();
    X509Certificate certificate = peer.certificate().orElse(null);
    try {
      if (typeMatters
          && settings.tls != null
          && certificate != null
          && !settings.tls.types().test(certificate, peer.type())) {
        return "the certificate of '%s' is not for the type '%s'. Unless Tls.withTypes says otherwise, its subject needs OU=%2$s"
            .formatted(peer.name(), peer.type());
      }
      if (settings.gate == null || settings.gate.admits(peer)) {
        return null;
      }
    } catch (Throwable e) {
      warnings.warn(Warning.CALLBACK_THREW, "The check of " + peer + " threw", e);
    } finally {
      Callbacks.clearInterrupt();
    }
    return "the application does not admit " + peer;
  }
}
