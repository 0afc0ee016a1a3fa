package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.file.Path;
import java.security.cert.X509Certificate;
import java.util.function.BiPredicate;
import java.util.function.Supplier;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLParameters;
import org.cuttle.tls.Names;
import org.cuttle.tls.PemFiles;
import org.jspecify.annotations.Nullable;

/**
 * How a messenger secures its links: with TLS 1.3, in which both ends must show a certificate. A
 * messenger that has this speaks nothing else, on any transport. Immutable.
 */
public final class Tls {
  private static final String[] PROTOCOLS = {"TLSv1.3"};

  private final Supplier<SSLContext> contexts;
  private final boolean checksHost;
  private final BiPredicate<X509Certificate, String> types;

  private Tls(
      Supplier<SSLContext> contexts,
      boolean checksHost,
      BiPredicate<X509Certificate, String> types) {
    this.contexts = contexts;
    this.checksHost = checksHost;
    this.types = types;
  }

  /**
   * Reads PEM files, now and again for each handshake, so that new ones take effect with no
   * restart.
   *
   * @param certificate this end's certificate, followed by any intermediate ones
   * @param key its unencrypted PKCS #8 key
   * @param authorities the certificates that a peer's must lead to
   */
  public static Tls fromPem(Path certificate, Path key, Path authorities) throws IOException {
    return of(new PemFiles(certificate, key, authorities));
  }

  /** Uses one context, which has this end's key and the authorities that it trusts. */
  public static Tls of(SSLContext context) {
    requireNonNull(context);
    return of(() -> context);
  }

  /** Asks for a context for each handshake. That happens off the workers, so it may be slow. */
  public static Tls of(Supplier<SSLContext> contexts) {
    return new Tls(
        requireNonNull(contexts),
        true,
        (certificate, type) -> Names.units(certificate).contains(type));
  }

  /**
   * Stops checking that a certificate names the host that was dialled, or that a peer says it
   * listens on. Any holder of a trusted certificate can then pose as any other, unless a {@link
   * Gate} stops it.
   */
  public Tls withoutHostCheck() {
    return new Tls(contexts, false, types);
  }

  /**
   * Sets which types a certificate lets its holder claim. That is checked wherever a type matters:
   * in a messenger that has a {@link Gate}, or a policy or a throttle for a type, and when one is
   * dialled for. Default: its subject's organisational units (OU).
   */
  public Tls withTypes(BiPredicate<X509Certificate, String> types) {
    return new Tls(contexts, checksHost, requireNonNull(types));
  }

  /**
   * With no port the JDK keeps no session to resume, and an acceptor refuses resumed ones. So each
   * link's certificates are checked anew.
   */
  SSLEngine newEngine(@Nullable String dialledHost) {
    SSLEngine engine = contexts.get().createSSLEngine(dialledHost, -1);
    engine.setUseClientMode(dialledHost != null);
    SSLParameters parameters = engine.getSSLParameters();
    parameters.setProtocols(PROTOCOLS);
    parameters.setNeedClientAuth(true);
    if (dialledHost != null && checksHost) {
      parameters.setEndpointIdentificationAlgorithm("HTTPS");
    }
    engine.setSSLParameters(parameters);
    return engine;
  }

  boolean allowsType(X509Certificate certificate, String type) {
    return types.test(certificate, type);
  }

  boolean allowsAddress(X509Certificate certificate, Address address) {
    return !checksHost || Names.isFor(certificate, address.host(), address.literal());
  }
}
