package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.cuttle.metrics.Finding;
import org.junit.jupiter.api.Test;

class DoctorTest {
  @Test
  void sendsAMessageThroughTcpAndGivesEachProblemACure() throws Exception {
    List<Finding> findings = Doctor.examine(Messenger.builder("test"));
    assertThat(findings)
        .extracting(Finding::subject)
        .contains("jdk", "jvm flags", "huge pages", "numa");
    assertThat(findings)
        .allMatch(each -> each.cure().isEmpty() == (each.level() == Finding.Level.OK));
    assertThat(about("tcp driver", findings).text())
        .contains(System.getProperty("os.name").equals("Linux") ? "epoll" : "selector");
    assertThat(about("tcp", findings).text()).contains("went through 127.0.0.1 and came back");
  }

  @Test
  void saysHowFarADialGets() throws Exception {
    Address address;
    try (Messenger server = Messenger.builder("osd.1").bind("tcp://127.0.0.1:0").start()) {
      address = server.address();
      List<Finding> findings = Doctor.examine(Messenger.builder("test"), address);
      assertThat(about("tcp", findings).text()).contains("handshake with 'osd.1'");
      assertThat(about("rdma", findings).level()).isEqualTo(Finding.Level.NOTE);
      assertThat(
              about(
                      "rdma",
                      Doctor.examine(
                          Messenger.builder("test"),
                          new Address("rdma", address.host(), address.port())))
                  .level())
          .isEqualTo(Finding.Level.PROBLEM);
      assertThat(
              about("tcp", Doctor.examine(Messenger.builder("test").cluster("other"), address))
                  .text())
          .contains("The link came up, but the handshake failed", "another cluster");
    }
    Finding refused = about("tcp", Doctor.examine(Messenger.builder("test"), address));
    assertThat(refused.level()).isEqualTo(Finding.Level.PROBLEM);
    assertThat(refused.text()).isEqualTo("No link came up: Connection refused");
  }

  private static Finding about(String subject, List<Finding> findings) {
    return findings.stream()
        .filter(each -> each.subject().equals(subject))
        .findFirst()
        .orElseThrow();
  }
}
