package org.cuttle.bench.echo;

import static java.util.Objects.requireNonNull;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import org.jspecify.annotations.Nullable;

/**
 * The one TLS context that both ends of every contender use: the JDK's provider, with its default
 * cipher.
 */
final class SelfSigned {
  private static final char[] PASSWORD = "benchmark".toCharArray();

  private static final Map<String, String> KEYS_BY_HOST = new HashMap<>();

  private static @Nullable SSLContext context;

  private SelfSigned() {}

  /**
   * Returns a key store with a certificate for the IP address {@code host}, as one word of text.
   */
  static synchronized String keysFor(String host) {
    return KEYS_BY_HOST.computeIfAbsent(
        host,
        _ -> {
          try {
            return Base64.getEncoder().encodeToString(makeKeys(host));
          } catch (IOException e) {
            throw new UncheckedIOException("Cannot make a certificate with keytool", e);
          }
        });
  }

  /** Makes this process's context from the result of {@link #keysFor}, unless it has one. */
  static synchronized void use(String keys) throws IOException, GeneralSecurityException {
    context = context != null ? context : contextOf(Base64.getDecoder().decode(keys));
  }

  static synchronized SSLContext context() {
    return requireNonNull(context);
  }

  private static byte[] makeKeys(String host) throws IOException {
    Path file = Files.createTempDirectory("cuttle").resolve("keys");
    new ProcessBuilder(
            Path.of(System.getProperty("java.home"), "bin", "keytool").toString(),
            "-genkeypair",
            "-keyalg",
            "EC",
            "-dname",
            "CN=bench",
            "-ext",
            "san=ip:" + host,
            "-storepass",
            new String(PASSWORD),
            "-keystore",
            file.toString())
        .start()
        .onExit()
        .join();
    byte[] keys = Files.readAllBytes(file);
    Files.delete(file);
    Files.delete(requireNonNull(file.getParent()));
    return keys;
  }

  private static SSLContext contextOf(byte[] bytes) throws IOException, GeneralSecurityException {
    KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
    store.load(new ByteArrayInputStream(bytes), PASSWORD);
    KeyManagerFactory keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
    keys.init(store, PASSWORD);
    TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(store);
    SSLContext made = SSLContext.getInstance("TLSv1.3");
    made.init(keys.getKeyManagers(), trust.getTrustManagers(), null);
    return made;
  }
}
