package org.cuttle.internal.tls;

import java.net.InetAddress;
import java.security.cert.X509Certificate;
import java.util.function.BiPredicate;
import java.util.function.Supplier;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLHandshakeException;
import javax.net.ssl.SSLParameters;
import org.cuttle.ClientCertificates;
import org.cuttle.Tls;
import org.jspecify.annotations.Nullable;

/**
 * The values of a {@link Tls}: where its contexts come from, and which checks it makes of a peer's
 * certificate. Immutable.
 *
 * @param types whether a certificate lets its holder claim a peer type
 */
public record TlsConfig(
    Supplier<SSLContext> contexts, boolean checksHost, BiPredicate<X509Certificate, String> types) {
  private static final String[] PROTOCOLS = {"TLSv1.3"};

  public TlsConfig(Supplier<SSLContext> contexts) {
    this(contexts, true, (certificate, type) -> Names.units(certificate).contains(type));
  }

  /** Returns whether this end is known to have no certificate of its own. */
  public boolean onlyTrusts() {
    return contexts instanceof TlsFiles files && files.credentials().key() == null;
  }

  /** Returns whether a certificate vouches for the address at which its holder says it listens. */
  public boolean allowsAddress(
      X509Certificate certificate, String host, @Nullable InetAddress literal) {
    return !checksHost || Names.isFor(certificate, host, literal);
  }

  /**
   * Checks a name that the JDK will not, such as one with an underscore, which container tools
   * make.
   */
  void checkUnusualHost(X509Certificate certificate, String dialledHost)
      throws SSLHandshakeException {
    String host = Names.usualSpelling(dialledHost);
    if (checksHost && Names.isUnusual(host) && !Names.covers(certificate, host)) {
      throw new SSLHandshakeException(
          "No subject alternative DNS name matching " + host + " found.");
    }
  }

  /**
   * The engine is given no port, because the JDK then keeps no TLS session to resume. So each
   * link's certificates are checked anew.
   */
  SSLEngine newEngine(@Nullable String dialledHost, ClientCertificates clientCertificates) {
    String host = dialledHost == null ? null : Names.usualSpelling(dialledHost);
    SSLEngine engine = contexts.get().createSSLEngine(host, -1);
    engine.setUseClientMode(dialledHost != null);
    SSLParameters parameters = engine.getSSLParameters();
    parameters.setProtocols(PROTOCOLS);
    if (clientCertificates == ClientCertificates.REQUIRED) {
      parameters.setNeedClientAuth(true);
    } else {
      parameters.setWantClientAuth(clientCertificates == ClientCertificates.OPTIONAL);
    }
    if (host != null && checksHost && !Names.isUnusual(host)) {
      parameters.setEndpointIdentificationAlgorithm("HTTPS");
    }
    engine.setSSLParameters(parameters);
    return engine;
  }
}
