package org.cuttle.bench;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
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

  private static @Nullable SSLContext context;

  private SelfSigned() {}

  static synchronized SSLContext context() {
    try {
      context = context != null ? context : make();
      return context;
    } catch (IOException | GeneralSecurityException | InterruptedException e) {
      throw new IllegalStateException("Cannot make a certificate with keytool", e);
    }
  }

  private static SSLContext make()
      throws IOException, GeneralSecurityException, InterruptedException {
    Path file = Files.createTempDirectory("cuttle").resolve("keys");
    new ProcessBuilder(
            Path.of(System.getProperty("java.home"), "bin", "keytool").toString(),
            "-genkeypair",
            "-keyalg",
            "EC",
            "-dname",
            "CN=bench",
            "-ext",
            "san=ip:127.0.0.1",
            "-storepass",
            new String(PASSWORD),
            "-keystore",
            file.toString())
        .start()
        .waitFor();
    KeyStore store = KeyStore.getInstance(file.toFile(), PASSWORD);
    Files.delete(file);
    Files.delete(requireNonNull(file.getParent()));
    KeyManagerFactory keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
    keys.init(store, PASSWORD);
    TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(store);
    SSLContext made = SSLContext.getInstance("TLSv1.3");
    made.init(keys.getKeyManagers(), trust.getTrustManagers(), null);
    return made;
  }
}
