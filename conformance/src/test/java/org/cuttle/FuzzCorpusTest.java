package org.cuttle;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import java.io.IOException;
import java.io.InputStream;
import java.util.HexFormat;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Replays each fuzz target's corpus: one input to a line, in hexadecimal. */
class FuzzCorpusTest {
  static Set<String> targets() {
    return new TreeSet<>(Fuzz.TARGETS.keySet());
  }

  @ParameterizedTest
  @MethodSource("targets")
  void nothingInTheCorpusDoesHarm(String target) throws IOException {
    try (InputStream in = getClass().getResourceAsStream("/fuzz/" + target + ".txt")) {
      List<String> lines =
          new String(in.readAllBytes(), UTF_8)
              .lines()
              .filter(line -> !line.startsWith("#"))
              .toList();
      assertThat(lines).hasSizeGreaterThan(5);
      for (String line : lines) {
        assertThatCode(() -> Fuzz.TARGETS.get(target).accept(HexFormat.of().parseHex(line)))
            .as(line)
            .doesNotThrowAnyException();
      }
    }
  }
}
