package org.cuttle.internal.handshake;

import java.security.Principal;
import java.security.cert.X509Certificate;
import java.util.Optional;
import org.cuttle.Peer;
import org.cuttle.Verdict;

/**
 * A peer, as its greeting, its certificate and its token describe it.
 *
 * @param isTypeBelieved whether its type needs no certificate to vouch for it
 */
record GreetedPeer(
    String name,
    String type,
    long applicationVersion,
    Optional<X509Certificate> certificate,
    Optional<Principal> principal,
    boolean isTypeBelieved)
    implements Peer {

  GreetedPeer judgedAs(Verdict verdict) {
    boolean vouches = verdict.type().filter(type::equals).isPresent();
    return new GreetedPeer(
        name,
        type,
        applicationVersion,
        certificate,
        verdict.principal(),
        isTypeBelieved || vouches);
  }

  /** Returns whether this peer has the principal that {@code earlier} had, if that had one. */
  boolean mayTakeOverFrom(Peer earlier) {
    Optional<String> owner = earlier.principal().map(Principal::getName);
    return owner.isEmpty() || owner.equals(principal.map(Principal::getName));
  }

  @Override
  public String toString() {
    return "'" + name + "' of type '" + type + "'";
  }
}
