package org.cuttle.examples;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Optional;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("long")
class StoreTest {
  @Test
  void noObjectIsLostWithOneNodeKilledAndAnotherDrainedAndNoProcessIsLeft() throws Exception {
    try (Program run = new Program("store --writers 16 --heap 48M")) {
      String output = String.join("\n", run.output());
      assertThat(run.status()).as("%s", run.errors()).isZero();
      assertThat(output)
          .contains(
              "object of 60 MiB",
              "killed node0",
              "MiB/s while node0 was dead",
              "drained node1",
              "ranged gets",
              "listing",
              "passed: all 29 acknowledged objects");
      assertThat(
              Pattern.compile("process (\\d+)")
                  .matcher(output)
                  .results()
                  .map(each -> ProcessHandle.of(Long.parseLong(each.group(1)))))
          .hasSize(4)
          .allMatch(Optional::isEmpty);
    }
  }
}
