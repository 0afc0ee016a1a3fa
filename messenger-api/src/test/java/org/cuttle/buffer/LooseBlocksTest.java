package org.cuttle.buffer;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.junit.jupiter.api.Test;

class LooseBlocksTest {
  @Test
  void aBlockThatIsTooSmallMakesWayAndOneThatSuitsIsKept() {
    LooseBlocks blocks = new LooseBlocks(false);
    Block small = blocks.take(1000);
    small.release();
    Block large = blocks.take(1001);
    large.release();
    assertThatThrownBy(() -> small.bytes().get(0))
        .as("freed")
        .isInstanceOf(IllegalStateException.class);
    assertThat(blocks.take(900)).isSameAs(large);
  }
}
