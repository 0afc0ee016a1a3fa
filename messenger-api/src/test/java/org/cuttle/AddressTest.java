package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class AddressTest {
  @ParameterizedTest
  @CsvSource({
    "tcp://osd1:6800, tcp, osd1, 6800, tcp://osd1:6800",
    "RDMA://192.0.2.1:0/, rdma, 192.0.2.1, 0, rdma://192.0.2.1:0",
    "' host.example:1 ', '', host.example, 1, host.example:1",
    "tcp://[::1]:65535, tcp, ::1, 65535, tcp://[::1]:65535",
    "[fe80::1%eth0]:7, '', fe80::1%eth0, 7, [fe80::1%eth0]:7"
  })
  void parsesAndPrints(String text, String scheme, String host, int port, String printed) {
    assertThat(Address.parse(text)).isEqualTo(new Address(scheme, host, port)).hasToString(printed);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "",
        "host",
        "tcp://host",
        "::1:80",
        "host:65536",
        "host:-1",
        "a b:1",
        "tcp://h:1/x",
        "h\n:1"
      })
  void refusesAnythingElseInOneLine(String text) {
    assertThatThrownBy(() -> Address.parse(text))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageNotContaining("\n");
  }

  @Test
  void aSchemeWithNoTransportSaysWhatIsMissing() {
    assertThatThrownBy(() -> Messenger.builder("a").bind("tcp://127.0.0.1:0").start())
        .hasMessageContaining("No transport serves tcp://127.0.0.1:0")
        .hasMessageContaining("messenger-tcp");
  }
}
