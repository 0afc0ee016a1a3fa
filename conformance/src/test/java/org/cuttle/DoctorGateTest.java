package org.cuttle;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.stream.Stream;
import org.cuttle.metrics.Finding;
import org.cuttle.shm.SharedMemory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The doctor as a gate before a deployment. */
class DoctorGateTest {
  private static final String LATER = "491231000000Z";

  @TempDir Path dir;

  private List<String> problems(String subject, String notAfter, String host, String bind)
      throws Exception {
    MessengerBuilder builder =
        Messenger.builder("osd.1")
            .type("osd")
            .bind(bind)
            .tls(Authority.TRUSTED.issue(subject, notAfter, host).writeTo(dir));
    return problemsIn(Doctor.examineAsConfigured(builder));
  }

  private static List<String> problemsIn(List<Finding> findings) {
    return findings.stream()
        .filter(each -> each.level() == Finding.Level.PROBLEM)
        .map(each -> each.subject() + ": " + each.text())
        .toList();
  }

  @Test
  void soundSettingsPassWithNoRdmaAndEachFaultOfACertificateIsNamed() throws Exception {
    assertThat(problems("CN=a,OU=osd", LATER, "localhost", "127.0.0.1:0")).isEmpty();
    assertThat(problems("CN=a,OU=mon", "010101000000Z", "192.0.2.1", "127.0.0.1:0"))
        .satisfiesExactly(
            each -> assertThat(each).contains("expired at 2001-01-01"),
            each -> assertThat(each).contains("not for the type 'osd'"),
            each ->
                assertThat(each)
                    .contains("Peers dial 127.0.0.1, and the certificate is for [192.0.2.1]"));
  }

  @Test
  void aTransportThatIsNamedMustWork() throws Exception {
    assertThat(
            problemsIn(
                Doctor.examineAsConfigured(Messenger.builder("osd.1").bind("rdma://127.0.0.1:0"))))
        .anyMatch(each -> each.startsWith("port: It cannot listen"));
  }

  @Test
  void soMustOneThatBareSchemesNames() throws Exception {
    assertThat(
            problemsIn(
                Doctor.examineAsConfigured(Messenger.builder("osd.1").bareSchemes("rmda", "tcp"))))
        .containsExactly("rmda: bareSchemes names it, and its transport is not found");
    MessengerBuilder noDirectory =
        Messenger.builder("osd.1")
            .transport(SharedMemory.in(dir.resolve("missing")))
            .bareSchemes("shm", "tcp");
    assertThat(problemsIn(Doctor.examineAsConfigured(noDirectory)))
        .containsExactly("shm: These settings need it, and it cannot be used");
  }

  @Test
  void aPeerThatRedialsThePortMeanwhileKeepsItsConnection() throws Exception {
    MessengerBuilder standIn =
        Internals.asTheDoctorsStandIn(Messenger.builder("osd.1").bind("tcp://127.0.0.1:0"));
    CountDownLatch tries = new CountDownLatch(1);
    Dispatcher counting =
        new Dispatcher() {
          @Override
          public void onMessage(Connection connection, Message message) {}

          @Override
          public void onRefused(Connection connection, IOException cause) {
            tries.countDown();
          }
        };
    try (Messenger peer =
        Messenger.builder("peer").dispatcher(counting).closeTimeout(Duration.ZERO).start()) {
      Connection connection;
      try (Messenger doctor = standIn.start()) {
        connection = peer.connect(doctor.address());
        assertThat(tries.await(30, SECONDS)).isTrue();
      }
      try (Messenger _ = Messenger.builder("osd.1").bind(connection.address()).start()) {
        assertThat(connection.awaitConnected(Duration.ofSeconds(30)).transport()).hasValue("tcp");
      }
    }
  }

  @Test
  void aSecretInPlaceOfItsFileIsNotRepeated() throws Exception {
    for (String key : List.of("tlsKey", "tlsPasswordFile")) {
      Map<String, String> given = new HashMap<>();
      Path any = Files.writeString(dir.resolve("any"), "");
      Stream.of("tlsCertificate", "tlsKey", "tlsAuthorities")
          .forEach(each -> given.put(each, any.toString()));
      given.put(key, key.equals("tlsKey") ? "-----BEGIN PRIVATE KEY-----hunter2" : "hunter2");
      assertThatThrownBy(() -> Messenger.builder("osd.1").configure(given))
          .hasMessageContaining(key + " names no file")
          .hasMessageNotContaining("hunter2");
    }
  }

  @Test
  void aPortInUseFailsOnlyTheGate() throws Exception {
    try (Messenger running = Messenger.builder("running").bind("tcp://127.0.0.1:0").start()) {
      MessengerBuilder same = Messenger.builder("osd.1").bareSchemes("tcp").bind(running.address());
      assertThat(problemsIn(Doctor.examine(same))).isEmpty();
      assertThat(problemsIn(Doctor.examineAsConfigured(same)))
          .singleElement()
          .asString()
          .contains("Address already in use");
    }
  }
}
