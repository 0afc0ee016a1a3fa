package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.Map;
import java.util.Properties;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/**
 * Settings that could be expected to do what they do not. Each has a warning, and an easy way to
 * what was meant.
 */
class SettingTrapsTest extends Rig {
  @AutoClose private final Log log = new Log();

  SettingTrapsTest() {
    super(Fabric.TCP);
  }

  @Test
  void aGeneralWindowMissesATypeThatHasAPolicyAndAStarReachesIt() {
    Supplier<MessengerBuilder> inCode =
        () ->
            Messenger.builder("node")
                .policy("osd", Policy.losslessPeer())
                .policy("mon", Policy.losslessPeer());
    assertThat(
            inCode.get().configure(Map.of("window.*", "16 MiB", "window.mon", "1 MiB")).settings())
        .containsAllEntriesOf(
            Map.of(
                "window",
                "16 MiB",
                "window.osd",
                "16 MiB",
                "window.mon",
                "1 MiB",
                "policy.osd",
                "lossless peer"));
    assertThat(log.text()).isEmpty();
    assertThat(inCode.get().configure(Map.of("window", "16 MiB", "window.mon", "1 MiB")).settings())
        .containsEntry("window.osd", "4 MiB");
    assertThat(log.text()).contains("window does not reach the types [osd]", "window.*");
  }

  @Test
  void lanesFromTheMessengersPolicyKeepItsLimits() throws Exception {
    Address server = server(new Recorder()).address();
    Messenger client =
        start(builder("client", new Recorder()).configure(Map.of("queueLimit", "128 KiB")));
    Connection connection = client.connect(server, client.policy().withLanes(2));
    assertThat(connection.lanes()).hasSize(2);
    try (AutoCloseable _ = holdWorker(connection)) {
      assertThat(Stream.generate(() -> connection.send(message(0, 200 * KIB))).limit(2))
          .containsExactly(SendResult.ACCEPTED, SendResult.BACK_PRESSURED);
    }
    client.connect(server, Policy.lossyClient().withLimitsOf(client.policy()));
    assertThat(log.text()).doesNotContain("configured ones");
    client.connect(server, Policy.losslessClient().withLanes(2));
    assertThat(log.text()).contains("the configured ones do not apply");
  }

  @Test
  void diallingAPeerWithNoTypeSaysThatItMayMakeTwoSessions() throws Exception {
    Address peer = start(builder("osd.1", new Recorder()).type("osd").bind(anyPort())).address();
    Messenger node =
        start(builder("osd.2", new Recorder()).type("osd").policy("osd", Policy.losslessPeer()));
    node.connect(peer, "osd").awaitConnected(PATIENCE);
    assertThat(log.text()).doesNotContain("two sessions");
    node.connect(peer);
    log.await(
        "there will be two sessions. To get the policy for its type, use connect(address, \"osd\")");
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
