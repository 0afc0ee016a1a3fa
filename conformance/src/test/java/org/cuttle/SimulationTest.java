package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** scripts/simulate runs more seeds, or one again. */
class SimulationTest {
  @NoEngineFailures.Expected
  @ParameterizedTest
  @ValueSource(strings = {"pipes", "rdma"})
  void everySeedKeepsThePromises(String network) {
    Simulation.main(new String[] {"9", "1", network});
  }

  @Tag("long")
  @NoEngineFailures.Expected
  @ParameterizedTest
  @CsvSource({"pipes, 150", "rdma, 50"})
  void soDoMoreSeeds(String network, String seeds) {
    Simulation.main(new String[] {seeds, "10", network});
  }

  @NoEngineFailures.Expected
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aSeedReplaysExactly(boolean rdma) {
    for (long seed = 1; seed <= 3; seed++) {
      assertThat(new Simulation(seed, rdma).run()).isEqualTo(new Simulation(seed, rdma).run());
    }
    assertThat(new Simulation(1, rdma).run()).isNotEqualTo(new Simulation(2, rdma).run());
  }
}
