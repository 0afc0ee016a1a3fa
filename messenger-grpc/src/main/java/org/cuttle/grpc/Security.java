package org.cuttle.grpc;

import static java.lang.System.Logger.Level.WARNING;
import static java.util.Objects.requireNonNullElse;

import io.grpc.CallCredentials;
import io.grpc.ChannelCredentials;
import io.grpc.ChoiceChannelCredentials;
import io.grpc.ChoiceServerCredentials;
import io.grpc.CompositeCallCredentials;
import io.grpc.CompositeChannelCredentials;
import io.grpc.InsecureChannelCredentials;
import io.grpc.InsecureServerCredentials;
import io.grpc.ServerCredentials;
import io.grpc.TlsChannelCredentials;
import io.grpc.TlsServerCredentials;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.util.EnumSet;
import java.util.List;
import java.util.Optional;
import javax.net.ssl.KeyManager;
import javax.net.ssl.TrustManager;
import org.cuttle.ClientCertificates;
import org.cuttle.MessengerBuilder;
import org.cuttle.Tls;
import org.cuttle.metrics.Logs;
import org.jspecify.annotations.Nullable;

/**
 * How a messenger from {@link DefaultMessengers} secures its links, translated from gRPC's
 * credentials. Channels may use the same messenger if their {@code Security} values are equal.
 * Immutable.
 */
sealed interface Security {
  Security PLAINTEXT = new Plaintext();

  void applyTo(MessengerBuilder builder) throws IOException;

  /** A channel's security, and the credentials that each of its calls carries. */
  record OfChannel(Security security, @Nullable CallCredentials calls) {}

  /** Returns nothing for a kind of credentials that Cuttle does not have. */
  static Optional<OfChannel> of(ChannelCredentials credentials) {
    return switch (credentials) {
      case InsecureChannelCredentials _ -> Optional.of(new OfChannel(PLAINTEXT, null));
      case TlsChannelCredentials tls
          when tls.incomprehensible(
                  EnumSet.of(
                      TlsChannelCredentials.Feature.MTLS,
                      TlsChannelCredentials.Feature.CUSTOM_MANAGERS))
              .isEmpty() ->
          Optional.of(
              new OfChannel(
                  new Secure(
                      wrap(tls.getCertificateChain()),
                      wrap(tls.getPrivateKey()),
                      tls.getPrivateKeyPassword(),
                      wrap(tls.getRootCertificates()),
                      tls.getKeyManagers(),
                      tls.getTrustManagers(),
                      ClientCertificates.REQUIRED),
                  null));
      case CompositeChannelCredentials both ->
          of(both.getChannelCredentials())
              .map(
                  inner ->
                      new OfChannel(
                          inner.security(),
                          inner.calls() == null
                              ? both.getCallCredentials()
                              : new CompositeCallCredentials(
                                  inner.calls(), both.getCallCredentials())));
      case ChoiceChannelCredentials choice ->
          choice.getCredentialsList().stream().flatMap(each -> of(each).stream()).findFirst();
      default -> Optional.empty();
    };
  }

  /** Returns nothing for a kind of credentials that Cuttle does not have. */
  static Optional<Security> of(ServerCredentials credentials) {
    return switch (credentials) {
      case InsecureServerCredentials _ -> Optional.of(PLAINTEXT);
      case TlsServerCredentials tls
          when tls.incomprehensible(
                  EnumSet.of(
                      TlsServerCredentials.Feature.MTLS,
                      TlsServerCredentials.Feature.CUSTOM_MANAGERS))
              .isEmpty() ->
          Optional.of(
              new Secure(
                  wrap(tls.getCertificateChain()),
                  wrap(tls.getPrivateKey()),
                  tls.getPrivateKeyPassword(),
                  wrap(tls.getRootCertificates()),
                  tls.getKeyManagers(),
                  tls.getTrustManagers(),
                  clientsOf(tls)));
      case ChoiceServerCredentials choice ->
          choice.getCredentialsList().stream().flatMap(each -> of(each).stream()).findFirst();
      default -> Optional.empty();
    };
  }

  static IllegalArgumentException unknown(Object credentials) {
    return new IllegalArgumentException(
        "Cuttle takes gRPC's insecure, TLS, composite and choice credentials, and cannot use this "
            + credentials.getClass().getName());
  }

  private static ClientCertificates clientsOf(TlsServerCredentials tls) {
    return switch (tls.getClientAuth()) {
      case REQUIRE -> ClientCertificates.REQUIRED;
      case OPTIONAL -> ClientCertificates.OPTIONAL;
      case NONE -> {
        if (tls.getRootCertificates() != null || tls.getTrustManagers() != null) {
          Logs.logger(CuttleServerBuilder.class.getName())
              .log(
                  WARNING,
                  "This server has a trustManager, but admits clients with no certificate. To"
                      + " require one, add clientAuth(ClientAuth.REQUIRE) to its credentials.");
        }
        yield ClientCertificates.NONE;
      }
    };
  }

  /**
   * Wraps PEM text in a buffer, so that {@link Secure} values can be compared. Unlike arrays,
   * buffers are equal if their bytes are.
   */
  private static @Nullable ByteBuffer wrap(byte @Nullable [] text) {
    return text == null ? null : ByteBuffer.wrap(text);
  }

  /** No TLS. */
  record Plaintext() implements Security {
    @Override
    public void applyTo(MessengerBuilder builder) {}
  }

  /**
   * TLS. The key and the authorities each come as PEM text, as managers, or not at all.
   *
   * @param clients matters only to a server
   */
  record Secure(
      @Nullable ByteBuffer chain,
      @Nullable ByteBuffer key,
      @Nullable String password,
      @Nullable ByteBuffer authorities,
      @Nullable List<KeyManager> keyManagers,
      @Nullable List<TrustManager> trustManagers,
      ClientCertificates clients)
      implements Security {
    @Override
    @SuppressWarnings("ByteBufferBackingArray") // Each buffer wraps a whole array.
    public void applyTo(MessengerBuilder builder) throws IOException {
      try {
        List<KeyManager> keys =
            chain == null || key == null
                ? keyManagers
                : List.of(
                    Tls.keyManagerOf(
                        chain.array(),
                        key.array(),
                        requireNonNullElse(password, "").toCharArray()));
        List<TrustManager> trust =
            authorities == null ? trustManagers : List.of(Tls.trustManagerOf(authorities.array()));
        builder
            .tls(
                Tls.of(
                    keys == null ? null : keys.toArray(KeyManager[]::new),
                    trust == null ? null : trust.toArray(TrustManager[]::new)))
            .tlsClientCertificates(clients);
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
