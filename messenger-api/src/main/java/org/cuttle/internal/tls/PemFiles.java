package org.cuttle.internal.tls;

import static java.lang.System.Logger.Level.INFO;
import static java.lang.System.Logger.Level.WARNING;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.System.Logger;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.Principal;
import java.security.PrivateKey;
import java.security.PublicKey;
import java.security.Signature;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import javax.net.ssl.KeyManager;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509ExtendedKeyManager;
import javax.net.ssl.X509KeyManager;
import org.jspecify.annotations.Nullable;

/**
 * Makes a context from three PEM files, and a new one whenever they have changed. Any thread may
 * call it.
 */
public final class PemFiles implements Supplier<SSLContext> {
  private static final Logger LOG = System.getLogger(PemFiles.class.getName());
  private static final int MAX_FILE_BYTES = 4 << 20;
  private static final Pattern BLOCK = Pattern.compile("-----BEGIN ([A-Z0-9 ]+)-----([^-]*)");
  private static final char[] NO_PASSWORD = {};

  private final Path certificate;
  private final Path key;
  private final Path authorities;
  private List<String> loaded;
  private SSLContext context;
  private @Nullable String lastComplaint;

  public PemFiles(Path certificate, Path key, Path authorities) throws IOException {
    this.certificate = certificate;
    this.key = key;
    this.authorities = authorities;
    this.loaded = readAll();
    this.context = build(loaded);
  }

  /** Files that are half replaced, or wrong, leave the last good ones in use. */
  @Override
  public synchronized SSLContext get() {
    try {
      List<String> current = readAll();
      if (!current.equals(loaded)) {
        context = build(current);
        loaded = current;
        lastComplaint = null;
        LOG.log(INFO, "Loaded " + certificate + " again");
      }
    } catch (IOException e) {
      if (!Objects.equals(e.getMessage(), lastComplaint)) {
        LOG.log(WARNING, "Keeping the certificate in use. " + e.getMessage());
      }
      lastComplaint = e.getMessage();
    }
    return context;
  }

  private List<String> readAll() throws IOException {
    return List.of(read(certificate), read(key), read(authorities));
  }

  private SSLContext build(List<String> texts) throws IOException {
    List<Certificate> chain = certificatesIn(certificate, texts.get(0));
    try {
      KeyStore own = emptyStore();
      own.setKeyEntry(
          "own",
          keyFor(chain.getFirst().getPublicKey(), texts.get(1)),
          NO_PASSWORD,
          chain.toArray(Certificate[]::new));
      KeyManagerFactory keys =
          KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
      keys.init(own, NO_PASSWORD);
      KeyStore trusted = emptyStore();
      for (Certificate each : certificatesIn(authorities, texts.get(2))) {
        trusted.setCertificateEntry("ca" + trusted.size(), each);
      }
      TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
      trust.init(trusted);
      SSLContext made = SSLContext.getInstance("TLSv1.3");
      made.init(
          new KeyManager[] {new OnlyKey((X509KeyManager) keys.getKeyManagers()[0])},
          trust.getTrustManagers(),
          null);
      // No session is ever resumed. The JDK would keep 20,480 at each end, and issues no tickets
      // for those that
      // last over a week.
      made.getClientSessionContext().setSessionCacheSize(1);
      made.getServerSessionContext().setSessionCacheSize(1);
      made.getServerSessionContext().setSessionTimeout(Integer.MAX_VALUE);
      return made;
    } catch (GeneralSecurityException | IllegalArgumentException e) {
      throw new IOException(
          "Cannot use " + key + " with " + certificate + ": " + e.getMessage(), e);
    }
  }

  private PrivateKey keyFor(PublicKey publicKey, String text)
      throws IOException, GeneralSecurityException {
    List<byte[]> blocks = blocksIn(text, "PRIVATE KEY");
    if (blocks.isEmpty()) {
      throw new IOException(
          key
              + " has no unencrypted PKCS #8 key. Convert it: openssl pkcs8 -topk8 -nocrypt -in "
              + key);
    }
    String algorithm = publicKey.getAlgorithm();
    PrivateKey found =
        KeyFactory.getInstance(algorithm)
            .generatePrivate(new PKCS8EncodedKeySpec(blocks.getFirst()));
    Signature proof =
        Signature.getInstance(
            switch (algorithm) {
              case "EC" -> "SHA256withECDSA";
              case "RSA" -> "SHA256withRSA";
              default -> algorithm;
            });
    proof.initSign(found);
    byte[] signed = proof.sign();
    proof.initVerify(publicKey);
    if (!proof.verify(signed)) {
      throw new IOException(key + " is not the key of " + certificate);
    }
    return found;
  }

  private static List<Certificate> certificatesIn(Path file, String text) throws IOException {
    List<Certificate> found = new ArrayList<>();
    try {
      for (byte[] block : blocksIn(text, "CERTIFICATE")) {
        found.add(
            CertificateFactory.getInstance("X.509")
                .generateCertificate(new ByteArrayInputStream(block)));
      }
    } catch (GeneralSecurityException | IllegalArgumentException e) {
      throw new IOException(file + " has a damaged certificate: " + e.getMessage(), e);
    }
    if (found.isEmpty()) {
      throw new IOException(file + " has no PEM certificate in it");
    }
    return found;
  }

  private static List<byte[]> blocksIn(String text, String label) {
    return BLOCK
        .matcher(text)
        .results()
        .filter(block -> block.group(1).equals(label))
        .map(block -> Base64.getMimeDecoder().decode(block.group(2)))
        .toList();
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

  private static String read(Path file) throws IOException {
    try (InputStream in = Files.newInputStream(file)) {
      return new String(in.readNBytes(MAX_FILE_BYTES), StandardCharsets.ISO_8859_1);
    } catch (IOException e) {
      throw new IOException(
          "Cannot read "
              + file
              + ": "
              + (e instanceof NoSuchFileException ? "there is no such file" : e.toString()),
          e);
    }
  }

  /**
   * Offers its certificate whichever authorities the peer names, so that a refusal gives the true
   * cause.
   */
  private static final class OnlyKey extends X509ExtendedKeyManager {
    private final X509KeyManager keys;

    OnlyKey(X509KeyManager keys) {
      this.keys = keys;
    }

    @Override
    public @Nullable String chooseEngineClientAlias(
        String[] types, Principal[] issuers, SSLEngine engine) {
      return keys.chooseClientAlias(types, null, null);
    }

    @Override
    public @Nullable String chooseEngineServerAlias(
        String type, Principal[] issuers, SSLEngine engine) {
      return keys.chooseServerAlias(type, null, null);
    }

    @Override
    public String[] getClientAliases(String type, Principal[] issuers) {
      return keys.getClientAliases(type, null);
    }

    @Override
    public String chooseClientAlias(String[] types, Principal[] issuers, Socket socket) {
      return keys.chooseClientAlias(types, null, socket);
    }

    @Override
    public String[] getServerAliases(String type, Principal[] issuers) {
      return keys.getServerAliases(type, null);
    }

    @Override
    public String chooseServerAlias(String type, Principal[] issuers, Socket socket) {
      return keys.chooseServerAlias(type, null, socket);
    }

    @Override
    public X509Certificate[] getCertificateChain(String alias) {
      return keys.getCertificateChain(alias);
    }

    @Override
    public PrivateKey getPrivateKey(String alias) {
      return keys.getPrivateKey(alias);
    }
  }
}
