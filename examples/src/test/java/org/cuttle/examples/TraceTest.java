package org.cuttle.examples;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import jdk.jfr.Event;
import jdk.jfr.Name;
import jdk.jfr.Recording;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The events here are stand-ins. scripts/verbs-tests traces a recording from a real device. */
class TraceTest {
  abstract static class Work extends Event {
    int queue = 1;
    long number;
    String operation;
    int bytes = 64;
    boolean signalled;
    int status;

    void record(long number, String operation, boolean signalled, int status) {
      this.number = number;
      this.operation = operation;
      this.signalled = signalled;
      this.status = status;
      commit();
    }
  }

  @Name("org.cuttle.WorkPosted")
  static final class Posted extends Work {}

  @Name("org.cuttle.WorkCompleted")
  static final class Completed extends Work {}

  @Test
  void pairsPostsWithCompletionsAndListsTheRest(@TempDir Path dir) throws Exception {
    Path file = dir.resolve("run.jfr");
    try (Recording recording = new Recording()) {
      recording.start();
      for (int number = 1; number <= 4; number++) {
        new Posted().record(number, "send", number > 1, 0);
      }
      new Posted().record(5, "receive", true, 0);
      new Completed().record(2, "send", true, 0);
      new Completed().record(3, "send", true, 5);
      recording.dump(file);
    }
    try (Program trace = new Program("trace " + file)) {
      assertThat(String.join("\n", trace.output()))
          .containsPattern("send +2 +1 ")
          .containsPattern("1:3 send of 64 bytes: .* us, status 5")
          .contains("Never completed: 1, besides 1 receives", "1:4 send of 64 bytes, posted at");
    }
  }
}
