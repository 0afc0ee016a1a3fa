package org.cuttle;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.Signature;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Stream;
import javax.net.ssl.SSLContext;
import javax.security.auth.x500.X500Principal;

/**
 * A certificate authority for tests. The JDK has no public way to issue one, so it writes the DER
 * itself.
 */
final class Authority {
  static final Authority TRUSTED = new Authority("CN=Test CA");

  private static final byte[] ECDSA_WITH_SHA256 =
      HexFormat.of().parseHex("300a06082a8648ce3d040302");
  private static final byte[] VERSION_3 = HexFormat.of().parseHex("a003020102");
  private static final byte[] ALTERNATIVE_NAMES = HexFormat.of().parseHex("0603551d11");
  private static final byte[] IS_AN_AUTHORITY =
      HexFormat.of().parseHex("300c0603551d13040530030101ff");
  private static final String[] HOSTS = {
    "127.0.0.1", "::1", "localhost", "osd1.test", "192.0.2.1", "2001:db8::1"
  };

  private static Tls usual;

  private final String name;
  private final KeyPair keys = newKeys();

  record Issued(String certificate, String key, String authorities) {
    /** Writes the three files, over any that are there. */
    Tls writeTo(Path dir) throws IOException {
      return Tls.fromPem(
          Files.writeString(dir.resolve("cert.pem"), certificate),
          Files.writeString(dir.resolve("key.pem"), key),
          Files.writeString(dir.resolve("ca.pem"), authorities));
    }

    SSLContext context() throws IOException {
      Path dir = Files.createTempDirectory("cuttle");
      List<Path> files = Stream.of("cert.pem", "key.pem", "ca.pem").map(dir::resolve).toList();
      writeTo(dir);
      SSLContext context =
          Internals.contextOf(Tls.fromPem(files.get(0), files.get(1), files.get(2)));
      for (Path file : files) {
        Files.delete(file);
      }
      Files.delete(dir);
      return context;
    }

    Tls tls() throws IOException {
      return Tls.of(context());
    }
  }

  Authority(String name) {
    this.name = name;
  }

  /**
   * Returns what most tests' messengers have: a certificate for every host and type that they use.
   */
  static synchronized Tls usual() {
    try {
      usual = usual != null ? usual : TRUSTED.issue("CN=node,OU=client,OU=mon,OU=osd").tls();
      return usual;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  Issued issue(String subject) {
    return issue(subject, "491231000000Z", HOSTS);
  }

  /** The holder trusts {@link #TRUSTED}, whoever the issuer is. */
  Issued issue(String subject, String notAfter, String... hosts) {
    KeyPair own = newKeys();
    return new Issued(
        sign(subject, own, notAfter, hosts),
        pem("PRIVATE KEY", own.getPrivate().getEncoded()),
        TRUSTED.sign(TRUSTED.name, TRUSTED.keys, "491231000000Z", "ca.test"));
  }

  private String sign(String subject, KeyPair holder, String notAfter, String... hosts) {
    byte[][] names =
        Stream.of(hosts)
            .map(host -> new Address("", host, 0))
            .map(
                host ->
                    !host.host().matches("[\\d.]+|.*:.*")
                        ? der(0x82, host.host().getBytes(UTF_8))
                        : der(0x87, InetAddress.ofLiteral(host.host()).getAddress()))
            .toArray(byte[][]::new);
    byte[] body =
        der(
            0x30,
            VERSION_3,
            der(2, new byte[] {1}),
            ECDSA_WITH_SHA256,
            new X500Principal(name).getEncoded(),
            der(
                0x30,
                der(0x17, "000101000000Z".getBytes(UTF_8)),
                der(0x17, notAfter.getBytes(UTF_8))),
            new X500Principal(subject).getEncoded(),
            holder.getPublic().getEncoded(),
            der(
                0xA3,
                der(
                    0x30,
                    subject.equals(name) ? IS_AN_AUTHORITY : new byte[0],
                    der(0x30, ALTERNATIVE_NAMES, der(4, der(0x30, names))))));
    try {
      Signature signature = Signature.getInstance("SHA256withECDSA");
      signature.initSign(keys.getPrivate());
      signature.update(body);
      return pem(
          "CERTIFICATE", der(0x30, body, ECDSA_WITH_SHA256, der(3, new byte[1], signature.sign())));
    } catch (GeneralSecurityException e) {
      throw new AssertionError(e);
    }
  }

  private static byte[] der(int tag, byte[]... parts) {
    int length = Stream.of(parts).mapToInt(part -> part.length).sum();
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    out.write(tag);
    out.writeBytes(
        length < 128
            ? new byte[] {(byte) length}
            : length < 256
                ? new byte[] {(byte) 0x81, (byte) length}
                : new byte[] {(byte) 0x82, (byte) (length >> 8), (byte) length});
    Stream.of(parts).forEach(out::writeBytes);
    return out.toByteArray();
  }

  private static String pem(String label, byte[] der) {
    return "-----BEGIN %s-----\r\n%s\r\n-----END %1$s-----\r\n"
        .formatted(label, Base64.getMimeEncoder().encodeToString(der));
  }

  private static KeyPair newKeys() {
    try {
      KeyPairGenerator generator = KeyPairGenerator.getInstance("EC");
      generator.initialize(256);
      return generator.generateKeyPair();
    } catch (GeneralSecurityException e) {
      throw new AssertionError(e);
    }
  }
}
