package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

/**
 * Situations that Soft-RoCE cannot be made to produce at will, so they run on the simulated device.
 */
class SimulatedDeviceTest extends Rig {
  private static final Address BARE = Address.parse("127.0.0.1:0");

  private final Recorder atServer = new Recorder();
  private final Recorder atClient = new Recorder();

  SimulatedDeviceTest() {
    super(Fabric.SIMULATED_RDMA);
  }

  @Test
  void aSessionOutlivesTheRemovalOfItsDeviceAndReturnsWithIt() throws Exception {
    Connection connection =
        client(atClient).connect(start(builder("server", atServer).bind(BARE)).address());
    assertThat(connection.awaitConnected(PATIENCE).transport()).contains("rdma");
    CompletableFuture<Void> load = async(() -> sendAll(connection, 0, 100, 500_000));
    atServer.awaitTypes(3);
    simulated.removeDevice();
    await("TCP", () -> connection.transport().equals(Optional.of("tcp")));
    load.join();
    await(
        "the device to be let go",
        () -> simulated.problems().stream().allMatch(each -> each.contains("Channel")));
    simulated.restoreDevice();
    await("RDMA", () -> connection.transport().equals(Optional.of("rdma")));
    send(connection, 100, 500_000);
    assertThat(atServer.awaitTypes(101)).isEqualTo(range(101));
  }

  @Test
  void aLinkThatComesUpButCarriesNothingGivesWayToTcp() throws Exception {
    simulated.dropPackets(true);
    Messenger server = start(builder("server", atServer).bind(BARE));
    Connection connection =
        start(builder("client", atClient).handshakeTimeout(Duration.ofSeconds(1)))
            .connect(server.address());
    send(connection, 0, 10);
    assertThat(atServer.awaitTypes(1)).containsExactly(0);
    assertThat(connection.transport()).contains("tcp");
  }

  @Test
  void receiveBuffersThatNeverCompleteEarnNoCreditAndComeBackInTheEnd() throws Exception {
    simulated.swallowBuffers(true);
    Messenger server = server(atServer);
    Messenger client = client(atClient);
    Connection steady = client.connect(server.address());
    for (int round = 1; round <= 3; round++) {
      Connection brief = client.connect(server.address()).awaitConnected(PATIENCE);
      brief.close();
      atServer.awaitEvents("closed", round);
      sendAll(steady, 0, 500, 16_000);
      atServer.awaitTypes(round * 500);
    }
    assertThat(steady.reconnects()).isZero();
  }

  @Test
  void withTooLittleLockableMemoryRdmaSaysSoAndABareAddressUsesTcp() throws Exception {
    simulated.limitLockedMemory(5 * MIB);
    assertThatThrownBy(() -> server(atServer)).hasMessageContaining("locked-memory limit");
    Messenger server = start(builder("server", atServer).bind(BARE));
    assertThat(client(atClient).connect(server.address()).awaitConnected(PATIENCE).transport())
        .contains("tcp");
  }
}
