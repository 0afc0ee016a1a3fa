package org.cuttle.grpc;

import static java.util.Objects.requireNonNull;

import io.grpc.ChannelCredentials;
import io.grpc.InsecureChannelCredentials;
import io.grpc.InsecureServerCredentials;
import io.grpc.ServerCredentials;
import io.grpc.TlsChannelCredentials;
import io.grpc.TlsServerCredentials;
import java.io.IOException;
import java.security.GeneralSecurityException;
import java.util.List;
import javax.net.ssl.KeyManager;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManager;
import org.cuttle.MessengerBuilder;
import org.cuttle.Tls;
import org.jspecify.annotations.Nullable;

/**
 * How a default messenger secures its links. Cuttle's TLS always has a certificate at both ends.
 */
sealed interface Security {

  /** Returns what is equal for channels that may share a messenger. */
  default Object key() {
    return this;
  }

  void applyTo(MessengerBuilder builder) throws IOException;

  static Security of(ChannelCredentials credentials) {
    return switch (credentials) {
      case InsecureChannelCredentials _ -> new Plaintext();
      case TlsChannelCredentials tls ->
          new Credentials(
              tls,
              tls.getCertificateChain(),
              tls.getPrivateKey(),
              tls.getPrivateKeyPassword(),
              tls.getRootCertificates(),
              tls.getKeyManagers(),
              tls.getTrustManagers());
      default -> throw unknown(credentials);
    };
  }

  static Security of(ServerCredentials credentials) {
    return switch (credentials) {
      case InsecureServerCredentials _ -> new Plaintext();
      case TlsServerCredentials tls ->
          new Credentials(
              tls,
              tls.getCertificateChain(),
              tls.getPrivateKey(),
              tls.getPrivateKeyPassword(),
              tls.getRootCertificates(),
              tls.getKeyManagers(),
              tls.getTrustManagers());
      default -> throw unknown(credentials);
    };
  }

  private static IllegalArgumentException unknown(Object credentials) {
    return new IllegalArgumentException(
        "Cuttle takes gRPC's insecure and TLS credentials, and not "
            + credentials.getClass().getName());
  }

  /** No TLS. */
  record Plaintext() implements Security {
    @Override
    public void applyTo(MessengerBuilder builder) {}
  }

  /** gRPC's TLS credentials, which have either PEM texts or managers. */
  @SuppressWarnings("ArrayRecordComponent") // The key is what is compared.
  record Credentials(
      @Override Object key,
      byte @Nullable [] chain,
      byte @Nullable [] privateKey,
      @Nullable String password,
      byte @Nullable [] authorities,
      @Nullable List<KeyManager> keyManagers,
      @Nullable List<TrustManager> trustManagers)
      implements Security {
    public Credentials {
      boolean asPem = chain != null && privateKey != null && authorities != null;
      if (!asPem && (keyManagers == null || trustManagers == null)) {
        throw new IllegalArgumentException(
            "Cuttle's TLS has a certificate at both ends, so give these credentials both a keyManager and a trustManager, and both in the same form: as PEM, or as managers");
      }
    }

    @Override
    public void applyTo(MessengerBuilder builder) throws IOException {
      if (chain != null && privateKey != null && authorities != null) {
        builder.tls(
            Tls.fromPem(
                chain,
                privateKey,
                password == null ? new char[0] : password.toCharArray(),
                authorities));
        return;
      }
      try {
        SSLContext context = SSLContext.getInstance("TLSv1.3");
        context.init(
            requireNonNull(keyManagers).toArray(KeyManager[]::new),
            requireNonNull(trustManagers).toArray(TrustManager[]::new),
            null);
        builder.tls(Tls.of(context));
      } catch (GeneralSecurityException e) {
        throw new IOException("Cannot use these TLS credentials: " + e.getMessage(), e);
      }
    }

    @Override
    public String toString() {
      return "TLS credentials";
    }
  }
}
