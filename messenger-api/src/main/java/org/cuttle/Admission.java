package org.cuttle;

import java.security.cert.X509Certificate;
import org.cuttle.frame.Greeting;
import org.cuttle.text.Text;
import org.jspecify.annotations.Nullable;

/** Whether a peer may have a link at all, whichever end dialled. */
final class Admission {
  private Admission() {}

  /** Returns why not, in words that may be sent to that peer, or null. */
  static @Nullable String objectionTo(
      Engine engine, Greeting greeting, Peer peer, boolean typeWasAskedFor) {
    Settings settings = engine.settings;
    if (!greeting.cluster().equals(Text.inert(settings.cluster))) {
      return "'%s' is of another cluster, '%s'".formatted(peer.name(), greeting.cluster());
    }
    boolean typeMatters =
        typeWasAskedFor
            || settings.gate != null
            || !settings.policies.isEmpty()
            || !settings.throttles.isEmpty();
    X509Certificate certificate = peer.certificate().orElse(null);
    try {
      if (typeMatters
          && settings.tls != null
          && certificate != null
          && !settings.tls.allowsType(certificate, peer.type())) {
        return "the certificate of '%s' is not for the type '%s'"
            .formatted(peer.name(), peer.type());
      }
      if (settings.gate == null || settings.gate.admits(peer)) {
        return null;
      }
    } catch (Throwable e) {
      engine.warnings.warn(Warnings.Kind.CALLBACK_THREW, "The check of " + peer + " threw", e);
    } finally {
      Callbacks.clearInterrupt();
    }
    return "the application does not admit " + peer;
  }
}
