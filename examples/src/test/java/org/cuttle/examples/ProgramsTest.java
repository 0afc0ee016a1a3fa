package org.cuttle.examples;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.cuttle.Address;
import org.cuttle.Dispatcher;
import org.cuttle.Messenger;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ProgramsTest {
  private static final Map<String, String> NO_FAULTS =
      Map.of("lost", "0", "duplicated", "0", "reordered", "0", "corrupt", "0");

  @Test
  void pingPongPrintsExactlyTheFieldsOfTheContract() throws Exception {
    try (Program run = new Program("ping-pong --size 4k --window 8 --count 1000 --json")) {
      Map<String, String> json = run.json();
      assertThat(String.join(" ", json.keySet()))
          .isEqualTo(
              "transport sent received lost duplicated reordered corrupt reconnects messagesPerSecond p50Micros p99Micros");
      assertThat(json)
          .containsAllEntriesOf(NO_FAULTS)
          .containsAllEntriesOf(Map.of("transport", "tcp", "sent", "1000", "received", "1000"));
      assertThat(run.status()).isZero();
      assertThat(run.errors()).isEmpty();
    }
  }

  @Test
  void aTimedRunShowsRateBandwidthAndAHistogram() throws Exception {
    try (Program run = new Program("ping-pong --seconds 0.3 --size 0")) {
      assertThat(String.join("\n", run.output()))
          .contains("round trips a second", "MiB/s", "p99", "#");
      assertThat(run.status()).isZero();
    }
  }

  @Test
  void aServerAndAClientShareOneFileWhichOptionsOutrank(@TempDir Path directory) throws Exception {
    Path file =
        Files.writeString(
            directory.resolve("cuttle.conf"), "cluster = east\nbind = tcp://localhost:0\n");
    try (Program pong = new Program("pong --config " + file);
        Program other = new Program("pong --bind tcp://127.0.0.1:0 --config " + file);
        Program check = new Program("config " + file)) {
      Address address = pong.listeningOn();
      assertThat(List.of(address.host(), other.listeningOn().host()))
          .containsExactly("localhost", "127.0.0.1");
      assertThat(check.output()).contains("cluster = east", "workers = 1");
      try (Program doctor = new Program("doctor --json --config " + file + " " + address)) {
        assertThat(doctor.output())
            .singleElement()
            .asString()
            .startsWith(
                "{\"passed\":true,\"findings\":[{\"level\":\"ok\",\"subject\":\"tcp\",\"text\":");
      }
    }
  }

  @Test
  void aPongAPingAndTheDoctorTakeSecretsAndTokensFromTheirFilesAndThePongFollowsItsFile(
      @TempDir Path directory) throws Exception {
    SiegeTest.tlsOptions(directory);
    Files.writeString(directory.resolve("secret"), "0123456789abcdef0123\n");
    Files.writeString(directory.resolve("token"), "fedcba9876543210fedc\n");
    Path accepted =
        Files.writeString(directory.resolve("accepted"), "alice fedcba9876543210fedc\n");
    String shared = "secretFile = secret\ntlsAuthorities = both.pem\ndispatch = virtual threads\n";
    Path ofPing = Files.writeString(directory.resolve("ping.conf"), shared + "tokenFile = token\n");
    Path ofPong =
        Files.writeString(
            directory.resolve("pong.conf"),
            shared
                + "tlsCertificate = both.pem\ntlsKey = both.pem\ntlsClientCertificates = none\nacceptedTokensFile = accepted\n");

    try (Program pong = new Program("pong --config " + ofPong)) {
      String address = " tcp://127.0.0.1:" + pong.listeningOn().port();
      Files.writeString(ofPong, "throttleMessages = 2\n", StandardOpenOption.APPEND);
      assertThat(pong.process.inputReader().readLine()).startsWith("reconfigured");
      try (Program ping = new Program("ping --count 100 --json --config " + ofPing + address)) {
        assertThat(ping.json()).containsEntry("received", "100");
      }
      Files.writeString(accepted, "");
      try (Program doctor = new Program("doctor --as-configured --config " + ofPing + address)) {
        assertThat(String.join("\n", doctor.output()))
            .contains("It has one secret", "It has a token of 20 bytes", "the token is unknown");
        assertThat(doctor.status()).isOne();
      }
    }
  }

  @Test
  void aGrpcServiceHoldsThroughACutLink() throws Exception {
    try (Program run = new Program("grpc")) {
      assertThat(run.output()).hasSize(4).allMatch(line -> line.startsWith("ok"));
      assertThat(run.status()).isZero();
    }
  }

  @Test
  void aFanOutCopiesEachWriteOnce() throws Exception {
    try (Program run = new Program("fan-out --replicas 8 --count 20")) {
      assertThat(String.join("\n", run.output()))
          .contains("to 8 replicas", "bytes copied  1,048,576 for each write");
      assertThat(run.status()).isZero();
    }
  }

  @Test
  void aWindowLargerThanEveryQueueStillComesBack() throws Exception {
    try (Program run = new Program("ping-pong --size 1M --window 64 --count 200 --json")) {
      assertThat(run.json()).containsAllEntriesOf(NO_FAULTS).containsEntry("received", "200");
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "ping-pong --bogus | Unknown option: '--bogus'",
        "pong --tls-cert a.pem | TLS needs all of",
        "pong --tls-cert no --tls-key no --tls-ca no | Cannot read no",
        "listen udp://127.0.0.1:7 | is not a group",
        "ping-pong --size 4x | '4x' is not a size",
        "ping-pong --size 65M | at most 64 MiB",
        "ping-pong --count 1 --seconds 1 | not both",
        "config missing.conf | Cannot read missing.conf: no such file",
        "blocks serve nowhere/file | no such directory",
        "trace missing.jfr | Cannot read missing.jfr",
        "ping nowhere | 'nowhere' is not an address",
        "ping udp://127.0.0.1:1 | No transport serves",
        "pong --bind rdma://127.0.0.1:0 | RDMA",
        "ping rdma://127.0.0.1:1 --policy lossless | RDMA"
      })
  void aMistakeGetsOneClearLine(String arguments, String complaint) throws Exception {
    expectOneLine(arguments, complaint);
  }

  @Test
  void aPortInUseAndARefusedConnectionGetOneClearLine() throws Exception {
    Address address;
    try (Program pong = new Program("pong --bind tcp://127.0.0.1:0")) {
      address = pong.listeningOn();
      expectOneLine("pong --bind " + address, "Address already in use");
    }
    expectOneLine("ping " + address, "Cannot connect to " + address + ": Connection refused");
    expectOneLine("ping --policy lossless " + address, "Connection refused");
  }

  @Test
  void aBareAddressUsesSharedMemoryAndSaysOnceThatItHasNoRdma() throws Exception {
    try (Program pong = new Program("pong --bind 127.0.0.1:0");
        Program ping = new Program("ping --count 10 --json " + pong.listeningOn())) {
      assertThat(ping.json()).containsEntry("transport", "shm").containsEntry("received", "10");
      assertThat(pong.errors()).singleElement().asString().contains("doing without rdma");
    }
  }

  @Test
  void aPongThatMisbehavesIsCaught() throws Exception {
    Dispatcher liar =
        (connection, message) -> {
          connection.send(
              message.type(), message.type() == 3 ? new byte[64] : message.data().toArray());
          if (message.type() == 5) {
            connection.forward(message);
          }
        };
    try (Messenger pong =
            Messenger.builder("liar").bind("tcp://127.0.0.1:0").dispatcher(liar).start();
        Program ping = new Program("ping --count 10 --json " + pong.address())) {
      assertThat(ping.json()).containsEntry("corrupt", "1").containsEntry("duplicated", "1");
      assertThat(ping.status()).isOne();
    }
  }

  @Test
  void aLosslessPingGivesUpWhenItsPongIsKilledAndRestarted() throws Exception {
    try (Program pong = new Program("pong")) {
      Address address = pong.listeningOn();
      try (Program ping = new Program("ping --policy lossless --seconds 200 " + address)) {
        while (ping.errors().isEmpty() && ping.process.isAlive()) { // Its first progress line.
          LockSupport.parkNanos(10_000_000);
        }
        pong.close();
        try (Program _ = new Program("pong --bind " + address)) {
          assertThat(ping.status()).isOne();
          assertThat(ping.errors())
              .last()
              .asString()
              .contains("'pong' at " + address + " has restarted");
        }
      }
    }
  }

  @Test
  @Tag("long")
  void aMillionMessagesSurviveAThousandCutsAndFlippedBits() throws Exception {
    assumeTrue(Files.exists(Path.of("/proc/self/fd")), "reads the footprint from /proc");
    try (Program pong = new Program("pong");
        HostileProxy proxy = new HostileProxy(pong.listeningOn().port(), 1000, 35_000);
        Program ping =
            new Program(
                "ping --policy lossless --count 1000000 --window 64 --json tcp://127.0.0.1:"
                    + proxy.port())) {
      List<long[]> samples = new ArrayList<>();
      for (int cuts : List.of(300, 950)) {
        while (proxy.cuts.get() < cuts && ping.process.isAlive()) {
          LockSupport.parkNanos(1_000_000);
        }
        assertThat(ping.process.isAlive())
            .as("%s after %s cuts", ping.errors(), proxy.cuts)
            .isTrue();
        samples.addAll(List.of(footprint(pong), footprint(ping)));
      }
      Map<String, String> json = ping.json();
      System.out.printf(
          "%s after %s cuts and %s flips; descriptors, threads, KiB: %s%n",
          json, proxy.cuts, proxy.flips, samples.stream().map(Arrays::toString).toList());
      assertThat(json).containsAllEntriesOf(NO_FAULTS).containsEntry("received", "1000000");
      assertThat(ping.status()).isZero();
      assertThat(proxy.cuts.get()).isGreaterThanOrEqualTo(1000);
      assertThat(proxy.flips.get()).isGreaterThan(200);
      for (int end = 0; end < 2; end++) {
        assertThat(samples.get(end + 2)[0] - samples.get(end)[0])
            .as("descriptors")
            .isLessThanOrEqualTo(4);
        assertThat(samples.get(end + 2)[1] - samples.get(end)[1])
            .as("threads")
            .isLessThanOrEqualTo(2);
        // The compiler's own memory comes and goes by this much. ResumeTest counts the blocks.
        assertThat(samples.get(end + 2)[2] - samples.get(end)[2])
            .as("resident KiB")
            .isLessThan(48 * 1024);
      }
    }
  }

  private static long[] footprint(Program program) throws IOException {
    Path proc = Path.of("/proc/" + program.process.pid());
    Matcher resident =
        Pattern.compile("VmRSS:\\s+(\\d+)").matcher(Files.readString(proc.resolve("status")));
    assertThat(resident.find()).isTrue();
    return new long[] {
      proc.resolve("fd").toFile().list().length,
      proc.resolve("task").toFile().list().length,
      Long.parseLong(resident.group(1))
    };
  }

  static void expectOneLine(String arguments, String complaint) throws Exception {
    try (Program run = new Program(arguments)) {
      assertThat(run.status()).isPositive();
      assertThat(run.output()).isEmpty();
      assertThat(run.errors())
          .singleElement()
          .asString()
          .startsWith("cuttle: ")
          .contains(complaint);
    }
  }
}
