package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicReference;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.Personality;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Situations that Soft-RoCE cannot be made to produce at will, so they run on the simulated device.
 */
class SimulatedDeviceTest extends Rig {
  private static final Address BARE = Address.parse("127.0.0.1:0");

  private final Recorder atServer = new Recorder();
  private final Recorder atClient = new Recorder();

  SimulatedDeviceTest() {
    super(Fabric.SIMULATED_RDMA);
    simulated.become(Personality.PLAIN);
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

  @ParameterizedTest
  @CsvSource({"false, 2, 0", "true, 0, 3000000", "true, 1, 3000000"})
  void aDeviceWithoutMemoryWindowsOrReadsStillCarriesLargeMessages(
      boolean memoryWindows, int reads, long oneSided) throws Exception {
    simulated.become(memoryWindows ? Personality.PLAIN : Personality.HNS);
    simulated.limitReads(reads);
    Connection connection = client(atClient).connect(server(atServer).address());
    assertThat(fateOf(connection, 0, 3_000_000)).isEqualTo(Fate.ACKNOWLEDGED);
    assertThat(connection.counters()).containsEntry(Counter.BYTES_ONE_SIDED, oneSided);
  }

  @ParameterizedTest
  @CsvSource({"0, 0", "1, 0", "2, 1048576"})
  void bulkMemoryIsRegisteredOnlyAsFarAsTheLimitAllows(int spareMebibytes, long oneSided)
      throws Exception {
    // Each end's Clusters are 6 MiB, less a read buffer. Bulk data must leave half a mebibyte.
    simulated.limitLockedMemory((12L + spareMebibytes) * MIB - 512 * KIB);
    Connection connection = client(atClient).connect(server(atServer).address());
    // One limit covers both ends here. Lent memory is never registered, so they do not race for it.
    CompletableFuture<Fate> fate = new CompletableFuture<>();
    ByteBuffer lent = ByteBuffer.allocateDirect(MIB).put(0, payload(0, MIB));
    connection.lend(new Envelope(0).data(lent), fate::complete);
    assertThat(fate.get()).isEqualTo(Fate.ACKNOWLEDGED);
    assertThat(connection.counters()).containsEntry(Counter.BYTES_ONE_SIDED, oneSided);
  }

  @Test
  void aLandingIsNotGivenBackWhileTheDeviceMayStillWriteToIt() throws Exception {
    Semaphore released = new Semaphore(0);
    AtomicReference<RegisteredMemory> memory = new AtomicReference<>();
    Messenger server =
        start(
            builder("server", atServer)
                .closeTimeout(Duration.ZERO)
                .bind(anyPort())
                .placement(
                    (_, type, _, length) -> {
                      if (type == 0) {
                        return null;
                      }
                      simulated.dropPackets(true);
                      return memory
                          .get()
                          .slice(
                              0,
                              length,
                              () -> {
                                simulated.requireNoReadInFlight();
                                released.release();
                              });
                    }));
    memory.set(server.register(Arena.ofAuto().allocate(MIB)));
    Connection connection = client(atClient).connect(server.address());
    assertThat(fateOf(connection, 0, MIB))
        .as("one that has the sender's memory registered")
        .isEqualTo(Fate.ACKNOWLEDGED);
    send(connection, 1, MIB);
    await("a Read", simulated::hasReadInFlight);
    server.close();
    released.acquire();
    memory.get().close();
    connection.markDown();
    assertThat(atServer.types()).containsExactly(0);
  }

  @Test
  void aVeryLargeRegionIsRegisteredOnTheSideWhileItsDataIsCopied() throws Exception {
    Messenger client = client(atClient);
    Connection connection = client.connect(server(atServer).address());
    MemorySegment memory = Arena.ofAuto().allocate(129 * MIB);
    memory.copyFrom(MemorySegment.ofArray(payload(0, MIB)));
    try (RegisteredMemory _ = client.register(memory)) {
      long copied;
      do {
        copied = connection.counters().get(Counter.BYTES_COPIED);
        CompletableFuture<Fate> fate = new CompletableFuture<>();
        connection.lend(new Envelope(0).data(memory.asSlice(0, MIB)), fate::complete);
        assertThat(fate.get()).isEqualTo(Fate.ACKNOWLEDGED);
      } while (connection.counters().get(Counter.BYTES_COPIED) > copied);
    }
  }
}
