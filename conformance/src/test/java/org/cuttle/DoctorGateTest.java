package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.List;
import org.cuttle.metrics.Finding;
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
