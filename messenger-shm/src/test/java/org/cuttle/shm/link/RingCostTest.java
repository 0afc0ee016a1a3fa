package org.cuttle.shm.link;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RingCostTest {
  @ParameterizedTest
  @CsvSource({"4, 20, 240", "16, 32, 240", "64, 64, 256", "1024, 64, 256"})
  void aRingCostsWholePages(int blockKib, int firstKib, int growthKib) {
    assertThat(RingCost.withPagesOf(blockKib * 1024L))
        .isEqualTo(new RingCost(firstKib * 1024, growthKib * 1024));
  }
}
