package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

/** scripts/simulate runs more seeds, or one again. */
class SimulationTest {
  @Test
  void everySeedKeepsThePromises() {
    Simulation.main(
        new String[] {
          Long.getLong("cuttle.seeds", 300).toString(),
          Long.getLong("cuttle.firstSeed", 1).toString()
        });
  }

  @Test
  void aSeedReplaysExactly() {
    for (long seed = 1; seed <= 10; seed++) {
      assertThat(new Simulation(seed).run()).isEqualTo(new Simulation(seed).run());
    }
    assertThat(new Simulation(1).run()).isNotEqualTo(new Simulation(2).run());
  }
}
