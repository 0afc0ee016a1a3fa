package org.cuttle.examples;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Optional;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("long")
class RaftTest {
  @Test
  void noWriteIsLostWithTheLeaderAndNoProcessIsLeft() throws Exception {
    try (Program run = new Program("raft --count 20")) {
      String output = String.join("\n", run.output());
      assertThat(run.status()).as("%s", run.errors()).isZero();
      assertThat(output)
          .contains("killed the leader", "s0 has all 60", "s1 has all 60", "s2 has all 60");
      assertThat(
              Pattern.compile("process (\\d+)")
                  .matcher(output)
                  .results()
                  .map(each -> ProcessHandle.of(Long.parseLong(each.group(1)))))
          .hasSize(5)
          .allMatch(Optional::isEmpty);
    }
  }
}
