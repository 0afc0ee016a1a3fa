package org.cuttle.internal.tls;

import java.io.IOException;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.UnrecoverableKeyException;
import java.security.cert.Certificate;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.Stream;
import javax.net.ssl.KeyManager;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509KeyManager;
import javax.net.ssl.X509TrustManager;
import org.jspecify.annotations.Nullable;

/**
 * One end's private key and certificates, and the authorities that it trusts. Immutable.
 *
 * @param key null for a client that has no certificate
 * @param chain its own certificate, and then each issuer
 */
public record Credentials(
    @Nullable PrivateKey key, List<X509Certificate> chain, List<X509Certificate> authorities) {
  static final char[] NO_PASSWORD = {};

  public static Credentials ofPem(
      KeyFile certificates,
      KeyFile key,
      char[] password,
      KeyFile authorities,
      char[] authoritiesPassword)
      throws IOException {
    Credentials own = ofKey(certificates, key, password);
    return new Credentials(
        own.key, own.chain, trusting(authorities, authoritiesPassword).authorities);
  }

  /**
   * Makes ones that trust nobody. The certificates may be in any order. The one that goes with the
   * key is this end's own.
   */
  public static Credentials ofKey(KeyFile certificates, KeyFile key, char[] password)
      throws IOException {
    try {
      List<X509Certificate> all = Certificates.in(certificates, password);
      PrivateKeys encoded = PrivateKeys.in(key, password);
      for (X509Certificate each : all) {
        PrivateKey found = encoded.matching(each.getPublicKey());
        if (found != null) {
          return new Credentials(found, Certificates.chainOf(each, all), List.of());
        }
      }
    } catch (GeneralSecurityException e) {
      throw new IOException(
          "Cannot use " + key + " with " + certificates + ": " + e.getMessage(), e);
    }
    throw new IOException(key + " is not the key of " + certificates);
  }

  public static Credentials trusting(KeyFile authorities, char[] password) throws IOException {
    try {
      return new Credentials(null, List.of(), Certificates.in(authorities, password));
    } catch (GeneralSecurityException e) {
      throw new IOException("Cannot use " + authorities + ": " + e.getMessage(), e);
    }
  }

  static Credentials ofStore(
      KeyFile file, char[] password, KeyFile authorities, char[] authoritiesPassword)
      throws IOException {
    try {
      KeyStore store = file.asStore(password);
      List<String> aliases = new ArrayList<>();
      for (String alias : Collections.list(store.aliases())) {
        if (store.entryInstanceOf(alias, KeyStore.PrivateKeyEntry.class)) {
          aliases.add(alias);
        }
      }
      if (aliases.size() != 1) {
        throw new IOException(
            file + " must have one private key with its certificate, and has " + aliases.size());
      }
      PrivateKey key = (PrivateKey) store.getKey(aliases.getFirst(), password);
      List<X509Certificate> chain =
          Stream.of(store.getCertificateChain(aliases.getFirst()))
              .map(X509Certificate.class::cast)
              .toList();
      if (!PrivateKeys.arePair(key, chain.getFirst().getPublicKey())) {
        throw new IOException("The key in " + file + " is not the key of its certificate");
      }
      return new Credentials(key, chain, Certificates.in(authorities, authoritiesPassword));
    } catch (UnrecoverableKeyException e) {
      throw new IOException("The key in " + file + " must have the same password as the store", e);
    } catch (GeneralSecurityException e) {
      throw new IOException("Cannot use " + file + ": " + e.getMessage(), e);
    }
  }

  public SSLContext newContext() throws IOException {
    try {
      return contextOf(new KeyManager[] {newKeyManager()}, new TrustManager[] {newTrustManager()});
    } catch (GeneralSecurityException e) {
      throw new IOException("Cannot use " + this + ": " + e.getMessage(), e);
    }
  }

  public static SSLContext contextOf(KeyManager @Nullable [] keys, TrustManager @Nullable [] trust)
      throws GeneralSecurityException {
    SSLContext made = SSLContext.getInstance("TLSv1.3");
    made.init(keys, trust, null);
    // No session is ever resumed. The JDK would keep 20,480 at each end, and issues no tickets for
    // those that last over a week.
    made.getClientSessionContext().setSessionCacheSize(1);
    made.getServerSessionContext().setSessionCacheSize(1);
    made.getServerSessionContext().setSessionTimeout(Integer.MAX_VALUE);
    return made;
  }

  public X509KeyManager newKeyManager() throws IOException, GeneralSecurityException {
    KeyStore own = emptyStore();
    if (key != null) {
      own.setKeyEntry("own", key, NO_PASSWORD, chain.toArray(Certificate[]::new));
    }
    KeyManagerFactory keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
    keys.init(own, NO_PASSWORD);
    return new OnlyKey((X509KeyManager) keys.getKeyManagers()[0]);
  }

  public X509TrustManager newTrustManager() throws IOException, GeneralSecurityException {
    KeyStore trusted = emptyStore();
    for (Certificate each : authorities) {
      trusted.setCertificateEntry("ca" + trusted.size(), each);
    }
    TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(trusted);
    return (X509TrustManager) trust.getTrustManagers()[0];
  }

  @Override
  public String toString() {
    return key == null
        ? "the authorities"
        : "the key of " + chain.getFirst().getSubjectX500Principal();
  }

  /**
   * This kind of store stretches no password, which for keys that are already in the clear only
   * costs time.
   */
  private static KeyStore emptyStore() throws IOException, GeneralSecurityException {
    KeyStore store = KeyStore.getInstance("JKS");
    store.load(null, null);
    return store;
  }
}
