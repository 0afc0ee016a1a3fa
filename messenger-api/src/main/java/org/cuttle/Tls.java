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
 * unless {@link MessengerBuilder#tlsClientCertificates} says otherwise. A messenger that has TLS
 * makes and accepts no plaintext link, on any transport. Immutable.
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
   * @param key the certificate's private key, as PKCS #8, PKCS #1 or SEC1. It may be in the same
   *     file as the certificate
   * @param authorities the trusted certificates. A peer's certificate chain must lead to one of
   *     them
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
   * As {@link #fromPem(Path, Path, Path)}, for PEM texts that you have in memory. The password is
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
   * @param authorities the trusted certificates. A server's certificate chain must lead to one of
   *     them. The file is read now, and again for each handshake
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

  /**
   * Reads the PEM text of the trusted certificates, for {@link #of(KeyManager[], TrustManager[])}.
   * A peer's certificate chain must lead to one of them.
   */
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

  /**
   * Asks {@code contexts} for a context for each handshake. The supplier is not called on a worker,
   * so it may be slow.
   */
  public static Tls of(Supplier<SSLContext> contexts) {
    return new Tls(new TlsConfig(requireNonNull(contexts)));
  }

  /**
   * Returns these settings without the check of host names. Normally a peer's certificate must name
   * the host that was dialled, or the host that the peer says it listens on. Without the check, any
   * holder of a trusted certificate can pose as any other, unless a {@link Gate} stops it.
   */
  public Tls withoutHostCheck() {
    return new Tls(new TlsConfig(config.contexts(), false, config.types()));
  }

  /**
   * Returns these settings with a test of whether a certificate lets its holder claim a {@linkplain
   * Peer#type type}. By default, the type must be one of the organisational units (OU) of the
   * certificate's subject. The test is made only where a peer's type matters: in a messenger that
   * has a {@link Gate}, or a policy or a throttle for a type, and on a connection from {@link
   * Messenger#connect(Address, String)}.
   */
  public Tls withTypes(BiPredicate<X509Certificate, String> types) {
    return new Tls(new TlsConfig(config.contexts(), config.checksHost(), requireNonNull(types)));
  }
}
