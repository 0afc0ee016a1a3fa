package org.cuttle.internal.handshake;

import java.security.cert.X509Certificate;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.runtime.Callbacks;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.text.Text;
import org.jspecify.annotations.Nullable;

/**
 * Decides whether a peer may have a link at all, whichever end dialled. It checks the peer's
 * cluster and type, and asks the application's gate. The worker that runs the handshake calls it.
 */
final class Admission {
  private final MessengerContext messenger;

  Admission(MessengerContext messenger) {
    this.messenger = messenger;
  }

  /** Returns why a peer is not of this cluster, or null. It needs no proof of who the peer is. */
  @Nullable String objectionToCluster(Greeting greeting) {
    return greeting.cluster().equals(Text.inert(messenger.settings().cluster))
        ? null
        : "'%s' is of another cluster, '%s'".formatted(greeting.name(), greeting.cluster());
  }

  /**
   * Returns why not, in words that may be sent to that peer, or null.
   *
   * @param wantedType the type that the application has dialled for, if any
   */
  @Nullable String objectionTo(Greeting greeting, GreetedPeer peer, @Nullable String wantedType) {
    if (wantedType != null && !wantedType.equals(peer.type())) {
      return "its type is '%s', not '%s'".formatted(peer.type(), wantedType);
    }
    String foreign = objectionToCluster(greeting);
    if (foreign != null) {
      return foreign;
    }
    Settings settings = messenger.settings();
    boolean typeMatters = wantedType != null || settings.typesMatter;
    X509Certificate certificate = peer.certificate().orElse(null);
    boolean mustVouch = typeMatters && !peer.isTypeBelieved();
    if (mustVouch && certificate == null) {
      return "nothing vouches that '%s' is of the type '%s'. That takes a certificate, the secret, or a verdict of the authenticator"
          .formatted(peer.name(), peer.type());
    }
    try {
      if (mustVouch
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
      messenger.warnings().warn(Warning.CALLBACK_THREW, "The check of " + peer + " threw", e);
    } finally {
      Callbacks.clearInterrupt();
    }
    return "the application does not admit " + peer;
  }
}
