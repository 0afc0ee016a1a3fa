package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.cert.X509Certificate;
import java.util.Map;
import java.util.function.BiPredicate;
import java.util.function.Supplier;
import javax.net.ssl.KeyManager;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManager;
import org.cuttle.internal.tls.Credentials;
import org.cuttle.internal.tls.KeyFile;
import org.cuttle.internal.tls.TlsConfig;
import org.cuttle.internal.tls.TlsFiles;
import org.cuttle.internal.tls.TlsFiles.Role;
import org.jspecify.annotations.Nullable;

/**
 * How a messenger secures its links: with TLS 1.3, in which both ends must show a certificate
 * unless {@link MessengerBuilder#tlsClientCertificates} says otherwise. A messenger that has this
 * speaks nothing else, on any transport. Immutable.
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
   * @param certificate this end's certificate and any intermediate ones, in any order
   * @param key its key: PKCS #8, PKCS #1 or SEC1. It may be the same file.
   * @param authorities the certificates that a peer's must lead to
   */
  public static Tls fromPem(Path certificate, Path key, Path authorities) throws IOException {
    return of(
        new TlsFiles(
            Map.of(Role.CERTIFICATE, certificate, Role.KEY, key, Role.AUTHORITIES, authorities)));
  }

  /**
   * As {@link #fromPem(Path, Path, Path)}, for an encrypted PKCS #8 key whose password is the first
   * line of a file.
   */
  public static Tls fromPem(Path certificate, Path key, Path passwordFile, Path authorities)
      throws IOException {
    return of(
        new TlsFiles(
            Map.of(
                Role.CERTIFICATE,
                certificate,
                Role.KEY,
                key,
                Role.PASSWORD,
                passwordFile,
                Role.AUTHORITIES,
                authorities)));
  }

  /**
   * As {@link #fromPem(Path, Path, Path)}, for texts that come from elsewhere. The password is
   * empty if the key has none.
   */
  public static Tls fromPem(byte[] certificate, byte[] key, char[] password, byte[] authorities)
      throws IOException {
    return of(
        Credentials.ofPem(
                new KeyFile("the certificate text", certificate),
                new KeyFile("the key text", key),
                password,
                new KeyFile("the authorities text", authorities),
                password)
            .newContext());
  }

  /**
   * Reads a PKCS #12 or JKS store that has one key, now and again for each handshake.
   *
   * @param passwordFile has the password on its first line
   * @param authorities a PEM file, or a store with the same password, which may be {@code keyStore}
   */
  public static Tls fromKeyStore(Path keyStore, Path passwordFile, Path authorities)
      throws IOException {
    return of(
        new TlsFiles(
            Map.of(
                Role.KEY_STORE,
                keyStore,
                Role.PASSWORD,
                passwordFile,
                Role.AUTHORITIES,
                authorities)));
  }

  /**
   * Makes the TLS of a client that has no certificate. It cannot listen, and only a server that
   * {@linkplain MessengerBuilder#tlsClientCertificates allows that} admits it.
   *
   * @param authorities the certificates that a server's must lead to. The file is read now, and
   *     again for each handshake
   */
  public static Tls trusting(Path authorities) throws IOException {
    return of(new TlsFiles(Map.of(Role.AUTHORITIES, authorities)));
  }

  /**
   * Uses the JDK's managers, as {@link SSLContext#init} takes them.
   *
   * @param keys null for a client that has no certificate
   * @param trust null to trust the authorities that the JDK does
   */
  public static Tls of(KeyManager @Nullable [] keys, TrustManager @Nullable [] trust)
      throws GeneralSecurityException {
    return of(Credentials.contextOf(keys, trust));
  }

  /**
   * Reads a certificate and its key as {@link #fromPem(byte[], byte[], char[], byte[])} does, for
   * {@link #of(KeyManager[], TrustManager[])}.
   */
  public static KeyManager keyManagerOf(byte[] certificate, byte[] key, char[] password)
      throws IOException, GeneralSecurityException {
    return Credentials.ofKey(
            new KeyFile("the certificate text", certificate),
            new KeyFile("the key text", key),
            password)
        .newKeyManager();
  }

  /** Reads the PEM text of the certificates that a peer's must lead to. */
  public static TrustManager trustManagerOf(byte[] authorities)
      throws IOException, GeneralSecurityException {
    return Credentials.trusting(new KeyFile("the authorities text", authorities), new char[0])
        .newTrustManager();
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
