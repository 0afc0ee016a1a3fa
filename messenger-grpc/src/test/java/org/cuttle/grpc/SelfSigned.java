package org.cuttle.grpc;

import io.grpc.ChannelCredentials;
import io.grpc.ServerCredentials;
import io.grpc.TlsChannelCredentials;
import io.grpc.TlsServerCredentials;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;

/**
 * Credentials for 127.0.0.1, as openssl writes them. Each end has the same certificate, and trusts
 * it.
 */
final class SelfSigned {
  static final ServerCredentials SERVER;
  static final ChannelCredentials CHANNEL;

  static {
    try {
      byte[] pem =
          new ProcessBuilder(
                  "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=node -addext subjectAltName=IP:127.0.0.1"
                      .split(" ", -1))
              .start()
              .getInputStream()
              .readAllBytes();
      SERVER =
          TlsServerCredentials.newBuilder()
              .keyManager(new ByteArrayInputStream(pem), new ByteArrayInputStream(pem))
              .trustManager(new ByteArrayInputStream(pem))
              .clientAuth(TlsServerCredentials.ClientAuth.REQUIRE)
              .build();
      CHANNEL =
          TlsChannelCredentials.newBuilder()
              .keyManager(new ByteArrayInputStream(pem), new ByteArrayInputStream(pem))
              .trustManager(new ByteArrayInputStream(pem))
              .build();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private SelfSigned() {}
}
