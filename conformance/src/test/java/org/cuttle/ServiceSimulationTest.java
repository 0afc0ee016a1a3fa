package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.Set;
import java.util.stream.LongStream;
import org.cuttle.Scenario.Load;
import org.cuttle.Scenario.Role;
import org.cuttle.ServiceSimulation.Options;
import org.cuttle.ServiceTally.Event;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code scripts/simulate services} runs more seeds, or one again. */
class ServiceSimulationTest {
  /** These seeds pass with all the rules, so a failure without one is due to that rule. */
  private static final String SEEDS = "60";

  @ParameterizedTest
  @ValueSource(strings = {"pipes", "rdma"})
  void everyServiceKeepsThePromises(String network) {
    ServiceSimulation.main(new String[] {"30", "1", network});
  }

  @Tag("long")
  @ParameterizedTest
  @ValueSource(strings = {"pipes", "rdma"})
  void soDoMoreServices(String network) {
    ServiceSimulation.main(new String[] {"1000", "31", network});
  }

  @Tag("long")
  @Test
  void someCrowdOfFrozenPeersIsEvicted() {
    ServiceTally tally = new ServiceTally();
    LongStream.rangeClosed(1, 4000)
        .mapToObj(seed -> new ServiceSimulation(seed, new Options(false, Set.of(), false), tally))
        .filter(each -> each.scenario.load == Load.CROWD && each.scenario.has(Role.FREEZING))
        .forEach(ServiceSimulation::run);
    assertThat(tally.hasReached(Event.EVICTIONS)).as("%s", tally).isTrue();
  }

  @ParameterizedTest
  @ValueSource(ints = {3, 4, 5})
  void someServiceWaitsInVainWithoutEachRule(int rule) {
    assertThatThrownBy(
            () -> ServiceSimulation.main(new String[] {SEEDS, "1", "pipes", "without=" + rule}))
        .isInstanceOf(AssertionError.class)
        .hasMessageFindingMatch(
            "^Seed \\d+ fails. (Stalled, waiting for calls|Not served promptly)");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aSeedReplaysExactly(boolean rdma) {
    for (long seed = 1; seed <= 6; seed++) {
      assertThat(digestOf(seed, rdma)).isEqualTo(digestOf(seed, rdma));
    }
    assertThat(digestOf(1, rdma)).isNotEqualTo(digestOf(2, rdma));
  }

  private static long digestOf(long seed, boolean rdma) {
    return new ServiceSimulation(seed, new Options(rdma, Set.of(), false), new ServiceTally())
        .run();
  }
}
