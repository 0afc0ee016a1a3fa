package org.cuttle;

import java.security.cert.X509Certificate;
import java.util.Optional;

/**
 * What the other end said of itself in the handshake. Control characters in its text are spelled
 * out, so it is safe to log. Immutable.
 */
public interface Peer {
  /** Returns its messenger's name, which need not be unique and which nothing vouches for. */
  String name();

  /** Returns the type by which its {@link Policy} is chosen. See {@link Tls#withTypes}. */
  String type();

  /** Returns whatever its application passed to the builder. */
  long applicationVersion();

  /**
   * Returns its verified certificate, if the link has TLS. Text in the certificate is as its issuer
   * wrote it, so control characters there are not spelled out.
   */
  Optional<X509Certificate> certificate();
}
