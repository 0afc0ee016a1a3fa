package org.cuttle.examples;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CacheTest {
  @ParameterizedTest
  @CsvSource({"tcp, and 0 of", "shm, and [1-9]\\d* of"})
  void everyByteSurvivesACutLinkAndARevocation(String scheme, String direct) throws Exception {
    try (Program run =
        new Program("cache --count 2 --page-size 16k --bind " + scheme + "://127.0.0.1:0")) {
      String output = String.join("\n", run.output());
      assertThat(run.status()).as("%s", run.errors()).isZero();
      assertThat(output)
          .contains("cut the " + scheme + " link", "revoked the region")
          .containsPattern("passed: .*" + direct);
    }
  }
}
