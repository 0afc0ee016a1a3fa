package org.cuttle;

import java.security.cert.X509Certificate;
import java.util.Optional;
import org.cuttle.internal.frame.Greeting;
import org.jspecify.annotations.Nullable;

/**
 * What the other end said of itself in the handshake. Control characters in its text are spelled
 * out, so it is safe to log. Immutable.
 */
public final class Peer {
  private final String name;
  private final String type;
  private final long applicationVersion;
  private final @Nullable X509Certificate certificate;

  Peer(Greeting greeting, @Nullable X509Certificate certificate) {
    this.name = greeting.name();
    this.type = greeting.type();
    this.applicationVersion = greeting.applicationVersion();
    this.certificate = certificate;
  }

  /** Returns its messenger's name, which need not be unique and which nothing vouches for. */
  public String name() {
    return name;
  }

  /** Returns the type by which its {@link Policy} is chosen. See {@link Tls#withTypes}. */
  public String type() {
    return type;
  }

  /** Returns whatever its application passed to the builder. */
  public long applicationVersion() {
    return applicationVersion;
  }

  /**
   * Returns its verified certificate, if the link has TLS. The text in that is as its issuer wrote
   * it.
   */
  public Optional<X509Certificate> certificate() {
    return Optional.ofNullable(certificate);
  }

  @Override
  public String toString() {
    return "'" + name + "' of type '" + type + "'";
  }
}
