package org.cuttle.examples.ping;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class TallyTest {
  @Test
  void theTallyTellsLostFromReordered() {
    Tally tally = new Tally();
    tally.sent = 5;
    LongStream.of(0, 3, 1, 4).forEach(number -> tally.onEcho(number, true));
    assertThat(List.of(tally.lost(), tally.reordered, tally.duplicated))
        .containsExactly(1L, 1L, 0L);
  }
}
