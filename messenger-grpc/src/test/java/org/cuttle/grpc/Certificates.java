package org.cuttle.grpc;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.grpc.TlsChannelCredentials;
import io.grpc.TlsServerCredentials;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;

/** A self-signed certificate and its key, as openssl writes them. */
final class Certificates {
  static final String NAME = "store.test";

  private final byte[] pem;

  /** Makes a new one for these subject alternative names. */
  Certificates(String names) {
    String command =
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout -"
            + " -subj /CN=node -addext subjectAltName="
            + names;
    try {
      pem = new ProcessBuilder(command.split(" ", -1)).start().getInputStream().readAllBytes();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Reads one from {@link #toString}. */
  Certificates(byte[] pem) {
    this.pem = pem.clone();
  }

  /** Returns the one for the tests' host and {@link #NAME}, which child processes share. */
  static Certificates usual() {
    return Usual.ONE;
  }

  InputStream certificate() {
    int start = toString().indexOf("-----BEGIN CERTIFICATE");
    return new ByteArrayInputStream(pem, start, pem.length - start);
  }

  InputStream key() {
    return new ByteArrayInputStream(pem, 0, toString().indexOf("-----BEGIN CERTIFICATE"));
  }

  /** Starts on the credentials of a server that shows this certificate. */
  TlsServerCredentials.Builder server() throws IOException {
    return TlsServerCredentials.newBuilder().keyManager(certificate(), key());
  }

  /** Starts on the credentials of a client that trusts this certificate, and has none. */
  TlsChannelCredentials.Builder client() throws IOException {
    return TlsChannelCredentials.newBuilder().trustManager(certificate());
  }

  @Override
  public String toString() {
    return new String(pem, US_ASCII);
  }

  private static final class Usual {
    static final String INHERITED = System.getenv(Child.CERTIFICATE);
    static final Certificates ONE =
        INHERITED != null
            ? new Certificates(INHERITED.getBytes(US_ASCII))
            : new Certificates("IP:" + Ends.HOST + ",DNS:" + NAME);
  }
}
