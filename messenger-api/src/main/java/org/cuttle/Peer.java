package org.cuttle;

import java.security.Principal;
import java.security.cert.X509Certificate;
import java.util.Optional;

/**
 * What the other end said of itself in the handshake. Control characters in its name and its type
 * are escaped, so both are safe to log. Immutable.
 */
public interface Peer {
  /** Returns its messenger's name, which need not be unique and which nothing vouches for. */
  String name();

  /**
   * Returns the type that the peer gave to {@link MessengerBuilder#type}, by which its {@link
   * Policy} is chosen. {@link Tls#withTypes} and {@link Verdict#vouchingFor} say how a claim to a
   * type is checked.
   */
  String type();

  /** Returns the number that the peer gave to {@link MessengerBuilder#applicationVersion}. */
  long applicationVersion();

  /**
   * Returns its verified certificate, if the link has TLS and it showed one. Text in the
   * certificate is as its issuer wrote it, so control characters there are not escaped.
   */
  Optional<X509Certificate> certificate();

  /**
   * Returns whom this end's {@link Authenticator} found the peer's latest token to stand for. It is
   * empty if there is no authenticator, or if this end dialled the link. Its text is the
   * authenticator's, so control characters there are not escaped.
   */
  Optional<Principal> principal();
}
