package org.cuttle;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.Map;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Keys and certificates as openssl and keytool write them. A root has signed an intermediate, which
 * signs each node.
 */
class KeyFormatsTest extends Rig {
  private static final String PASSWORD = "s3cret pass";

  @TempDir static Path dir;

  KeyFormatsTest() {
    super(Fabric.TCP);
  }

  @BeforeAll
  static void makeAuthorities() throws Exception {
    Files.writeString(dir.resolve("password"), PASSWORD + "\n");
    Files.writeString(dir.resolve("windows-password"), "\uFEFF" + PASSWORD + "\r\n");
    Files.writeString(dir.resolve("wrong-password"), "guess");
    shell(
        """
        ec="-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        openssl req -x509 $ec -keyout root.key -subj /CN=root -out root.pem
        openssl req -x509 $ec -keyout other.key -subj /CN=other -out other.pem
        openssl req -x509 $ec -keyout mid.key -subj /CN=mid -CA root.pem -CAkey root.key -out mid.pem
        """);
  }

  private static void shell(String script) throws Exception {
    Process process =
        new ProcessBuilder("sh", "-ec", script)
            .directory(dir.toFile())
            .redirectErrorStream(true)
            .start();
    String output = new String(process.getInputStream().readAllBytes(), UTF_8);
    assertThat(process.waitFor()).as(output).isZero();
  }

  /** Makes {@code key}, {@code leaf.pem} and {@code chain.pem}. */
  private static void issue(String makeKey) throws Exception {
    shell(
        makeKey
            + """

        openssl req -x509 -key key -passin file:password -subj /CN=node -addext subjectAltName=IP:127.0.0.1 \
          -addext basicConstraints=CA:false -CA mid.pem -CAkey mid.key -out leaf.pem
        cat leaf.pem mid.pem >chain.pem
        """);
  }

  private MessengerBuilder configured(String lines) throws IOException {
    return builder("node", Recorder.echoing())
        .configure(Files.writeString(dir.resolve("settings"), lines.replace(";", "\n")));
  }

  private void talksToItself(MessengerBuilder builder) throws Exception {
    Messenger node = start(builder.bind(anyPort()));
    assertThat(
            node.connect(node.address())
                .awaitConnected(PATIENCE)
                .peer()
                .orElseThrow()
                .certificate()
                .orElseThrow()
                .getSubjectX500Principal()
                .getName())
        .isEqualTo("CN=node");
    assertThat(builder.settings().toString()).doesNotContain(PASSWORD);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "openssl genrsa -traditional -out key 2048",
        "openssl ecparam -name prime256v1 -genkey -noout -out key",
        "openssl ecparam -name secp384r1 -genkey -out key",
        "openssl genpkey -algorithm RSA-PSS -out key",
        "openssl genpkey -algorithm ed25519 -out key",
        "openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -aes256 -pass file:password -out key",
        "openssl ecparam -name prime256v1 -genkey | openssl pkcs8 -topk8 -v1 PBE-SHA1-3DES -passout file:password -out key"
      })
  void everyUsualKeyIsTaken(String makeKey) throws Exception {
    issue(makeKey);
    talksToItself(
        configured(
            "tlsCertificate=chain.pem;tlsKey=key;tlsAuthorities=root.pem;tlsPasswordFile=windows-password"));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "cat root.pem mid.pem leaf.pem >cert; cat other.pem root.pem >ca",
        "cat mid.pem key leaf.pem other.pem >cert; openssl x509 -in root.pem -outform der -out ca",
        "openssl crl2pkcs7 -nocrl -certfile chain.pem -out cert; openssl x509 -in root.pem -text -addtrust serverAuth -trustout -out ca",
        "sed 's/$/\\r/' chain.pem >cert; openssl crl2pkcs7 -nocrl -certfile root.pem -outform der -out ca"
      })
  void chainsAndAuthoritiesMayBeInAnyOrderAndForm(String arrange) throws Exception {
    issue("openssl ecparam -name prime256v1 -genkey -out key");
    shell(arrange);
    talksToItself(
        builder("node", Recorder.echoing())
            .tls(Tls.fromPem(dir.resolve("cert"), dir.resolve("key"), dir.resolve("ca"))));
  }

  @Test
  void storesAreTakenAndAWrongPasswordIsNamedButNeverShown() throws Exception {
    issue("openssl ecparam -name prime256v1 -genkey -out key");
    shell(
        "openssl pkcs12 -export -in chain.pem -inkey key -certfile root.pem -passout file:password -out node.p12");
    KeyStore pkcs12 =
        KeyStore.getInstance(dir.resolve("node.p12").toFile(), PASSWORD.toCharArray());
    KeyStore.PasswordProtection protection =
        new KeyStore.PasswordProtection(PASSWORD.toCharArray());
    KeyStore jks = KeyStore.getInstance("JKS");
    jks.load(null, null);
    jks.setEntry("node", pkcs12.getEntry(pkcs12.aliases().nextElement(), protection), protection);
    try (OutputStream out = Files.newOutputStream(dir.resolve("node.jks"))) {
      jks.store(out, PASSWORD.toCharArray());
    }
    talksToItself(
        configured("tlsKeyStore=node.p12;tlsPasswordFile=password;tlsAuthorities=root.pem"));
    talksToItself(
        builder("node", Recorder.echoing())
            .tls(
                Tls.fromKeyStore(
                    dir.resolve("node.jks"), dir.resolve("password"), dir.resolve("node.p12"))));

    shell(
        "openssl pkcs8 -topk8 -in key -passout file:password -out locked; openssl ec -in key -aes128 -passout file:password -out legacy");
    Map.of(
            "tlsKeyStore=node.p12;tlsPasswordFile=wrong-password", "The password is not that of",
            "tlsKeyStore=node.jks", "node.jks needs a password",
            "tlsKeyStore=root.pem", "is not a PKCS #12 or JKS store",
            "tlsCertificate=chain.pem;tlsKey=locked;tlsPasswordFile=wrong-password",
                "The password is not that of",
            "tlsCertificate=chain.pem;tlsKey=locked", "locked needs a password",
            "tlsCertificate=chain.pem;tlsKey=legacy", "Convert it: openssl pkcs8",
            "tlsCertificate=chain.pem;tlsKey=node.p12", "name it in tlsKeyStore",
            "tlsCertificate=chain.pem;tlsKey=other.key", "other.key is not the key of")
        .forEach(
            (lines, cause) ->
                assertThatThrownBy(() -> configured(lines + ";tlsAuthorities=root.pem"))
                    .hasMessageContaining(cause)
                    .hasMessageNotContaining("guess"));
  }
}
