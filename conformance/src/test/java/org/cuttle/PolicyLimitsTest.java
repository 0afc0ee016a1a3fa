package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Random;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** A limit that is not set for a type, or on a policy, is the general one. */
class PolicyLimitsTest extends Rig {
  PolicyLimitsTest() {
    super(Fabric.TCP);
  }

  @Test
  void takingAnotherPolicysLimitsLeavesItsUnsetOnesUnset() {
    Policy other = Policy.lossyClient().withWindow(1 << 20);
    assertThat(Policy.losslessPeer().withLanes(3).withLimitsOf(other).values)
        .isEqualTo(Policy.losslessPeer().withLanes(3).withWindow(1 << 20).values);
  }

  @Test
  void theOrderInWhichPresetsAndLimitsAreSetDoesNotMatter() {
    List<Consumer<MessengerBuilder>> steps =
        new ArrayList<>(
            List.of(
                builder -> builder.policy(Policy.statefulServer().withQueueLimit(MIB)),
                builder -> builder.policy("osd", Policy.losslessPeer()),
                builder -> builder.policy("mon", Policy.losslessPeer().withWindow(2 * MIB)),
                builder -> builder.configure(Map.of("window", "16 MiB", "lanes", "2")),
                builder -> builder.configure(Map.of("lanes.osd", "3", "queueLimit.mds", "5M"))));
    Random random = new Random(1);
    for (int order = 0; order < 40; order++) {
      Collections.shuffle(steps, random);
      MessengerBuilder builder = Messenger.builder("node");
      steps.forEach(step -> step.accept(builder));
      assertThat(builder.settings())
          .containsEntry("window", "16 MiB")
          .containsEntry("window.osd", "16 MiB")
          .containsEntry("window.mon", "2 MiB")
          .containsEntry("queueLimit.osd", "1 MiB")
          .containsEntry("queueLimit.mds", "5 MiB")
          .containsEntry("lanes.osd", "3")
          .containsEntry("lanes.mon", "2")
          .containsEntry("policy.osd", "lossless peer")
          .containsEntry("policy.mds", "stateful server");
    }
  }

  @Test
  void aKeyWithAStarStillOpensAndIsTheGeneralOne() {
    assertThat(
            Messenger.builder("node")
                .policy("osd", Policy.losslessPeer())
                .configure(Map.of("window", "8 MiB", "window.*", "16 MiB", "window.mon", "1 MiB"))
                .settings())
        .containsEntry("window", "16 MiB")
        .containsEntry("window.osd", "16 MiB")
        .containsEntry("window.mon", "1 MiB")
        .doesNotContainKey("window.*");
  }

  @Test
  void aPresetThatIsGivenToConnectHasTheConfiguredLimits() throws Exception {
    Address server = server(new Recorder()).address();
    Messenger client =
        start(
            builder("client", new Recorder())
                .configure(Map.of("policy", "stateful server", "queueLimit", "128 KiB")));
    for (Connection connection :
        List.of(
            client.connect(server), client.connect(server, Policy.lossyClient().withLanes(2)))) {
      try (AutoCloseable _ = holdWorker(connection)) {
        assertThat(Stream.generate(() -> connection.send(message(0, 200 * KIB))).limit(2))
            .containsExactly(SendResult.ACCEPTED, SendResult.BACK_PRESSURED);
      }
    }
  }

  @Test
  void keysMayLiveUnderAPrefixAmongTheApplicationsOwn() {
    Properties properties = new Properties();
    properties.putAll(
        Map.of("store.net.workers", "3", "store.network", "other", "workers", "many"));
    assertThat(Messenger.builder("node").configure(properties, "store.net").settings())
        .containsEntry("workers", "3");
    properties.put("store.net.wrokers", "3");
    assertThatThrownBy(() -> Messenger.builder("node").configure(properties, "store.net."))
        .hasMessageContaining("The nearest is workers");
  }
}
