package org.cuttle;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The files and keys of secrets, tokens and dispatching, and what {@code reconfigure} refuses. */
class CredentialSettingsTest {
  private static final String SECRET = "q3Zr8Jm0+T1vXw5yBn7cLd2e/Kf4Hs6=";

  @TempDir Path directory;

  private MessengerBuilder configure(String lines) throws IOException {
    return Messenger.builder("node")
        .configure(Files.writeString(directory.resolve("node.conf"), lines));
  }

  private MessengerBuilder withSecret(String content, String charset) throws IOException {
    Files.write(
        directory.resolve("secret"),
        content.translateEscapes().replace("S", SECRET).getBytes(charset));
    return configure("secretFile = secret");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "S|UTF-8",
        "S\\n|UTF-8",
        "S # since May|UTF-8",
        "\uFEFFS\\r\\n|UTF-8",
        "S\\r\\n|UTF-16",
        "# the cluster\\n\\n\\tS \u00A0\\n\\n|UTF-8"
      })
  void aSecretIsTheSameHoweverItsFileWasSaved(String content, String charset) throws IOException {
    assertThat(Internals.secretsOf(withSecret(content, charset)))
        .containsExactly(SECRET.getBytes(UTF_8));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "hunter2|UTF-8|secret:1: the secret is too short",
        "S\\nhunter2|UTF-8|secret:2: the secret is too short",
        "\\n|UTF-8|has 0 lines",
        "S\\nS\\nS|UTF-8|has 3 lines",
        "S|UTF-16LE|not text in UTF-8",
        "Sé|ISO-8859-1|not text in UTF-8"
      })
  void aBadSecretFileIsRefusedAndNotQuoted(String content, String charset, String complaint) {
    assertThatThrownBy(() -> withSecret(content, charset))
        .hasMessageContaining("node.conf:1: secretFile")
        .hasMessageContaining(complaint)
        .hasMessageNotContainingAny("hunter2", SECRET);
  }

  @Test
  void aSecretInCodeIsCheckedAtOnce() {
    assertThatThrownBy(
            () -> Messenger.builder("node").secret(SecretTest.secrets("fifteen bytes..")))
        .hasMessageContaining("too short");
    assertThatThrownBy(() -> Messenger.builder("node").secret(List::of))
        .hasMessageContaining("not 0");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "secretFile = hunter2-hunter2-hunter2|secretFile names no file that exists",
        "secretFile = hunter2-hunter2-hunter2=|its value is ambiguous",
        "tokenFile = token|A token needs TLS",
        "acceptedTokensFile = token\\ntlsAuthorities = ca.pem|write a name, its token",
        "tlsClientCertificates = none|needs TLS",
        "tlsClientCertificates =|is not required, optional or none",
        "tlsAuthorities = ca.pem\\nbind = 127.0.0.1:0|it also needs tlsCertificate and tlsKey",
        "dispatch = workers\\nconcurrentHandlers = 4|needs threads for them",
        "dispatch = threads|is not workers or virtual threads"
      })
  void settingsThatWouldNotDoWhatTheySayAreRefused(String lines, String complaint)
      throws IOException {
    Authority.TRUSTED.issue("CN=node").writeTo(directory);
    Files.writeString(directory.resolve("token"), "hunter2-hunter2-hunter2");
    assertThatThrownBy(() -> configure(lines.translateEscapes()).settings())
        .hasMessageContaining(complaint)
        .hasMessageNotContaining("hunter2");
  }

  @Test
  void textCannotTurnASecretOff() {
    assertThatThrownBy(() -> withSecret("S", "UTF-8").configure(Map.of("secretFile", "none")))
        .hasMessageContaining("cannot turn it off");
  }

  @Test
  void reconfigureAppliesAllOrNothingAndNamesEachKeyThatCannotChange() throws IOException {
    Files.writeString(directory.resolve("secret"), SECRET);
    String stored =
        "workers = 2\nbind = tcp://127.0.0.1:0\nsecretFile = secret\npolicy.osd = lossless peer\ndispatch = virtual threads\n";
    try (Messenger messenger = configure(stored + "memoryLimit = 512 MiB").start()) {
      Path file = directory.resolve("node.conf");
      messenger.reconfigure(
          Files.writeString(file, stored + "memoryLimit = 300 MiB\nwindow.mon = 1 MiB"));
      Map<String, String> before = messenger.settings();
      assertThat(before)
          .containsEntry("memoryLimit", "300 MiB")
          .containsEntry("window.mon", "1 MiB");

      Files.writeString(
          file,
          "window = 2 MiB\nworkers = 3\nlanes.osd = 2\nconcurrentHandlers = 8\nmaxMessageSize = 1 MiB");
      assertThatThrownBy(() -> messenger.reconfigure(file))
          .hasMessageContainingAll(
              "node.conf:2: workers cannot change from 2 to 3",
              ":3: lanes.osd cannot",
              ":4: concurrentHandlers cannot",
              ":5: maxMessageSize cannot");
      assertThatThrownBy(
              () -> messenger.reconfigure(Map.of("window", "2 MiB", "memoryLimit", "8 MiB")))
          .hasMessageContaining("maxMessageSize = 64 MiB needs at least 256 MiB");
      assertThat(messenger.settings()).isEqualTo(before);

      Properties own = new Properties();
      own.putAll(Map.of("net.closeTimeout", "1 s", "colour", "blue"));
      messenger.reconfigure(own, "net");
      assertThat(messenger.settings()).containsEntry("closeTimeout", "1 s");
    }
  }

  @Test
  void aMessengerTakesItsOwnSettingsAgainWhateverWasSetInCode() throws IOException {
    try (Messenger messenger =
        Messenger.builder("node")
            .tls(Authority.usual())
            .secret(SecretTest.secrets(SECRET))
            .dispatchOn(Runnable::run)
            .start()) {
      Map<String, String> before = messenger.settings();

      messenger.reconfigure(before);
      assertThat(Internals.setsQueueLimit(messenger.policy())).isFalse();
      assertThat(messenger.settings()).isEqualTo(before);
    }
  }
}
