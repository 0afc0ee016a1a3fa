package org.cuttle;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.StringReader;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ConfigurationTest {
  private static final String CLEAN =
      "workers = 2\nchunkSize = 4096\nbind = tcp://127.0.0.1:6800\njmx = true\ncloseTimeout = 500 ms\ncluster = east\n";

  @TempDir Path directory;

  @ParameterizedTest
  @ValueSource(strings = {"UTF-8", "x-UTF-16LE-BOM", "UTF-16"})
  void everyEncodingAndLineEndGivesTheSameSettings(String charset) throws IOException {
    for (String end : List.of("\n", "\r\n", "\r", " \t\n\n")) {
      String text =
          (charset.equals("UTF-8") ? "\uFEFF" : "") + ("# café\n" + CLEAN).replace("\n", end);
      assertThat(read(text.getBytes(Charset.forName(charset)))).isEqualTo(read(CLEAN));
    }
  }

  @Test
  void aCommentInAnotherEncodingIsHarmlessButAValueIsRefused() throws IOException {
    assertThat(read(("# café\n" + CLEAN).getBytes(StandardCharsets.ISO_8859_1)))
        .isEqualTo(read(CLEAN));
    assertThatThrownBy(() -> read("cluster = café".getBytes(StandardCharsets.ISO_8859_1)))
        .hasMessageContaining("Save the file as UTF-8");
    assertThatThrownBy(() -> read(CLEAN.getBytes(StandardCharsets.UTF_16LE)))
        .hasMessageContaining("Save the file as UTF-8");
  }

  @Test
  void aFileAMapPropertiesAndTheBuilderAgree() throws IOException {
    Properties properties = new Properties();
    properties.load(new StringReader(CLEAN));
    ByteArrayOutputStream stored = new ByteArrayOutputStream();
    properties.store(stored, "saved");
    Map<String, String> expected =
        builder()
            .workers(2)
            .chunkSize(4096)
            .bind("tcp://127.0.0.1:6800")
            .jmx(true)
            .closeTimeout(Duration.ofMillis(500))
            .cluster("east")
            .settings();
    assertThat(read(CLEAN)).isEqualTo(expected);
    assertThat(read(stored.toByteArray())).isEqualTo(expected);
    assertThat(builder().configure(new Properties(properties)).settings()).isEqualTo(expected);
    assertThat(builder().configure(expected).settings()).isEqualTo(expected);
    assertThat(builder().configure(Map.of("workers", 3, "spin", Duration.ofMillis(2))).settings())
        .containsEntry("workers", "3")
        .containsEntry("spin", "2 ms");
  }

  @ParameterizedTest
  @CsvSource(
      delimiterString = " => ",
      quoteCharacter = '~',
      textBlock =
          """
      CHUNK_SIZE=4K => chunkSize => 4 KiB
      cuttle.chunk-size : "4 KiB" # small => chunkSize => 4 KiB
      chunk size = '4,096' ; bytes => chunkSize => 4 KiB
      chunkSize 4 kb => chunkSize => 4 KiB
      export sendMemory=1.5M; => sendMemory => 1536 KiB
      sendMemory = 1,5 MiB => sendMemory => 1536 KiB
      memoryLimit = 4 GB => memoryLimit => 4 GiB
      maxConnections = 10 000 => maxConnections => 10000
      trafficClass = 0x68 => trafficClass => 104
      workers = 010 => workers => 10
      closeTimeout = 500MS => closeTimeout => 500 ms
      closeTimeout = 1m30s => closeTimeout => 90 s
      closeTimeout = 0.5 seconds => closeTimeout => 500 ms
      spin = 0 => spin => 0 s
      jmx = YES => jmx => on
      jmx = “On” => jmx => on
      cluster = "a # b" => cluster => a # b
      cluster = rack#4 => cluster => rack#4
      cluster = C:\\users\\new => cluster => C:\\users\\new
      bind 127.0.0.1:1 => bind => 127.0.0.1:1
      bind tcp://localhost:1 => bind => tcp://localhost:1
      bind = [::1]:1, TCP://[::1]:2 => bind => [::1]:1, tcp://[::1]:2
      bind = ["a:1", "b:2"] => bind => a:1, b:2
      bind = "a:1", "b:2" => bind => a:1, b:2
      pinWorkers = 1, 4-6 => pinWorkers => 1, 4, 5, 6
      queue.limit.osd.1 = 1M => queueLimit.osd.1 => 1 MiB
      cluster:east => cluster => east
      bind:localhost:1 => bind => localhost:1
      chunk size: 8k => chunkSize => 8 KiB
      Policy.OSD = LOSSLESS_PEER => policy.OSD => lossless peer
      throttleBytes.client = 64m => throttleBytes.client => 64 MiB
      """)
  void readsWhatPeopleType(String line, String key, String shown) throws IOException {
    assertThat(read(line + "\nreceiveMemory = 8M")).containsEntry(key, shown);
  }

  @ParameterizedTest
  @CsvSource(
      delimiterString = " => ",
      quoteCharacter = '~',
      textBlock =
          """
      wrokers = 2 => cuttle.conf:1: there is no setting 'wrokers'. The nearest is workers.
      jmx = on|WORKERS = 1|workers = 1 => cuttle.conf:3: workers is given twice, here and at
      closeTimeout = 5 => cuttle.conf:1: closeTimeout: '5' is ambiguous
      sendMemory = 1,500 MiB => is ambiguous
      maxConnections = 1.000 => is ambiguous
      hugePages = on => is ambiguous
      workers = 1.5 => not a whole number
      workers = 0 => cuttle.conf:1: workers must be between 1 and 1024
      workers = => is not a number
      spin = -1 ms => not a length of time
      cluster = "east => quote
      policy = lossles => is not one of
      cluster := east => is ambiguous
      cluster = ${NAME} => is ambiguous
      type = osd# disks => is ambiguous
      policy.* = lossy client => write policy alone
      bind = tpc://localhost:1 => No transport serves tpc://localhost:1, in bind = tpc://localhost:1 (
      [other] => cuttle.conf:1: this is not a setting
      tlsKey = a.pem => TLS also needs tlsCertificate and tlsAuthorities
      workers = 16|receiveMemory = 1M => cuttle.conf:2) is too little: workers = 16 (
      advertise = host:0 => cuttle.conf:1) stands for the bound port, but bind = none
      """)
  void namesTheLineAndTheProblem(String lines, String complaint) {
    assertThatThrownBy(() -> read(lines.replace('|', '\n')))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining(complaint);
  }

  @Test
  void namesEveryProblemAndChangesNothing() {
    MessengerBuilder builder = builder();
    assertThatThrownBy(
            () -> builder.configure(Map.of("workers", "2", "spin", "soon", "colour", "red")))
        .hasMessageContainingAll("soon", "colour");
    assertThat(builder.settings()).isEqualTo(builder().settings());
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "bulkMemory = 256 MiB|partialMemory = 64 MiB",
        "export CUTTLE_BULK_MEMORY=none|cuttle.partial-memory : '1,5 M' # half",
        "bulk memory =|\"Partial.Memory\" = plenty"
      })
  void aFileWithRetiredKeysOpensWithOneWarning(String lines) throws IOException {
    Path file = directory.resolve("cuttle.conf");
    try (Log log = new Log()) {
      assertThat(read("# Old\r\n" + lines.replace("|", "\r\n") + "\r\n" + CLEAN))
          .isEqualTo(read(CLEAN))
          .doesNotContainKeys("bulkMemory", "partialMemory");
      assertThat(log.text().lines())
          .singleElement()
          .asString()
          .contains("WARN", "(" + file + ":2) and ", "(" + file + ":3)", "memoryLimit covers both");
    }
  }

  @Test
  void aMapWithARetiredKeyOpensAndTheWarningNamesItAsWritten() {
    try (Log log = new Log()) {
      assertThat(builder().configure(Map.of("cuttle.bulk-memory", 1, "workers", 2)).settings())
          .isEqualTo(builder().workers(2).settings());
      assertThat(log.text().lines())
          .singleElement()
          .asString()
          .contains("Ignoring cuttle.bulk-memory: ");
    }
  }

  @Test
  void aTypesPolicyStartsFromTheGeneralOneInAnyOrder() throws IOException {
    assertThat(read("lanes.osd = 2\npolicy.osd = lossless peer\nwindow = 1M"))
        .containsEntry("window.osd", "1 MiB")
        .containsEntry("lanes.osd", "2")
        .containsEntry("lanes", "1");
  }

  private Map<String, String> read(String text) throws IOException {
    return read(text.getBytes(UTF_8));
  }

  private Map<String, String> read(byte[] bytes) throws IOException {
    return builder().configure(Files.write(directory.resolve("cuttle.conf"), bytes)).settings();
  }

  private static MessengerBuilder builder() {
    return Messenger.builder("test");
  }

  @Test
  void tlsFilesAreFoundBesideTheSettingsAndCannotBeTurnedOff() throws IOException {
    Authority.TRUSTED.issue("CN=osd.1").writeTo(directory);
    MessengerBuilder builder =
        builder()
            .configure(
                Files.writeString(
                    directory.resolve("tls.conf"),
                    "tls.certificate = cert.pem\ntls.key = key.pem\ntls.authorities = ca.pem"));
    assertThat(Internals.hasTls(builder)).isTrue();
    assertThatThrownBy(() -> builder.configure(builder().settings()))
        .hasMessageContaining("cannot turn it off");
  }

  @Test
  void readsContinuedLinesAndLongRunsOfSpaces() throws IOException {
    assertThat(
            read(
                "[global]\nbind = a:1, \\\n  b:2\nspin"
                    + " ".repeat(2000)
                    + "= 1"
                    + " ".repeat(2000)
                    + "ms"))
        .containsEntry("bind", "a:1, b:2")
        .containsEntry("spin", "1 ms");
  }
}
