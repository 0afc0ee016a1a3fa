package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.file.Path;
import java.security.cert.X509Certificate;
import java.util.function.BiPredicate;
import java.util.function.Supplier;
import javax.net.ssl.SSLContext;
import org.cuttle.internal.tls.PemFiles;
import org.cuttle.internal.tls.TlsConfig;

/**
 * How a messenger secures its links: with TLS 1.3, in which both ends must show a certificate. A
 * messenger that has this speaks nothing else, on any transport. Immutable.
 */
public final class Tls {
  final TlsConfig config;

  private Tls(TlsConfig config) {
    this.config = config;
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
    return new Tls(new TlsConfig(requireNonNull(contexts)));
  }

  /**
   * Stops checking that a certificate names the host that was dialled, or that a peer says it
   * listens on. Any holder of a trusted certificate can then pose as any other, unless a {@link
   * Gate} stops it.
   */
  public Tls withoutHostCheck() {
    return new Tls(new TlsConfig(config.contexts(), false, config.types()));
  }

  /**
   * Sets which types a certificate lets its holder claim. That is checked wherever a type matters:
   * in a messenger that has a {@link Gate}, or a policy or a throttle for a type, and when one is
   * dialled for. Default: its subject's organisational units (OU).
   */
  public Tls withTypes(BiPredicate<X509Certificate, String> types) {
    return new Tls(new TlsConfig(config.contexts(), config.checksHost(), requireNonNull(types)));
  }
}
