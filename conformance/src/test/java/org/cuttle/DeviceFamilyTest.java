package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.cuttle.memory.Chunk;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.Personality;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * What each family of devices needs, on the simulated device. scripts/personality-tests runs the
 * whole suite as each.
 */
class DeviceFamilyTest extends Rig {
  private static final InetAddress SECOND = InetAddress.ofLiteral("127.0.0.2");

  private final Recorder atServer = new Recorder();
  private final Recorder atClient = new Recorder();

  DeviceFamilyTest() {
    super(Fabric.SIMULATED_RDMA);
  }

  @ParameterizedTest
  @MethodSource("org.cuttle.rdma.Personality#supported")
  void messagesOfEverySizeSurviveFailedQueuesAndCopyingIsNeverSilent(Personality personality)
      throws Exception {
    simulated.become(personality);
    try (Log log = new Log()) {
      Connection connection = client(atClient).connect(server(atServer).address());
      for (int type = 0; type < 8; type++) {
        assertThat(fateOf(connection, type, 1 << (3 * type))).isEqualTo(Fate.ACKNOWLEDGED);
        simulated.failQueues();
        atClient.awaitEvents("resumed", type + 1);
      }
      assertThat(atServer.awaitTypes(8)).isEqualTo(range(8));
      assertThat(atClient.causes).anyMatch(cause -> cause.getMessage().contains("queue"));
      assertThat(connection.counters().get(Counter.BYTES_ONE_SIDED) > 0)
          .isEqualTo(personality.hasMemoryWindows());
      assertThat(log.text().contains("Some large messages will be copied"))
          .isNotEqualTo(personality.hasMemoryWindows());
    }
  }

  /** A frame's header and a few lent bytes are not adjacent, and together they fit inline. */
  @ParameterizedTest
  @MethodSource("org.cuttle.rdma.Personality#supported")
  void aSmallSendOfSeveralPiecesArrivesWholeOnTheFirstLink(Personality personality)
      throws Exception {
    simulated.become(personality);
    Messenger client = start(builder("client", atClient).policy(Policy.lossyClient()));
    Connection connection = client.connect(server(atServer).address()).awaitConnected(PATIENCE);
    try (Chunk chunk = client.memory().send().takeChunk().write(payload(0, 8))) {
      List<ByteBuffer> sources =
          List.of(
              chunk.readable().asByteBuffer(),
              ByteBuffer.allocateDirect(8).put(payload(1, 8)).flip());
      for (int type = 0; type < sources.size(); type++) {
        CompletableFuture<Fate> fate = new CompletableFuture<>();
        connection.lend(new Envelope(type).data(sources.get(type)), fate::complete);
        fate.get(PATIENCE.toSeconds(), TimeUnit.SECONDS);
      }
      assertThat(atServer.awaitTypes(2)).isEqualTo(range(2));
    }
  }

  @ParameterizedTest
  @CsvSource({"IWARP, sim0 is an iWARP device", "EFA, has no RDMA connection manager"})
  void aDeviceThatCannotBeUsedIsNamedAndTcpServes(Personality personality, String cause)
      throws Exception {
    simulated.become(personality);
    assertThatThrownBy(() -> server(atServer)).hasMessageContaining(cause);
    assertThatThrownBy(() -> builder("server", atServer).bind("rdma://0.0.0.0:0").start())
        .hasMessageContaining(cause);
    assertThatThrownBy(
            () -> client(atClient).connect("rdma://127.0.0.1:1").awaitConnected(PATIENCE))
        .hasMessageContaining(cause);
    Messenger bare = start(builder("server", atServer).bind("127.0.0.1:0"));
    assertThat(client(atClient).connect(bare.address()).awaitConnected(PATIENCE).transport())
        .contains("tcp");
  }

  @Test
  void aWildcardListenerKeepsOffAnIwarpDeviceAndServesTheOthers() throws Exception {
    simulated.addDevice(Personality.IWARP, SECOND);
    int port = start(builder("server", atServer).bind("rdma://0.0.0.0:0")).address().port();
    assertThat(fateOf(client(atClient).connect("rdma://127.0.0.1:" + port), 0, 10))
        .isEqualTo(Fate.ACKNOWLEDGED);
  }

  @Test
  void aBindingThatFailsCostsOneLinkAndThenDataIsCopied() throws Exception {
    simulated.become(Personality.MLX5);
    simulated.failBindings();
    try (Log log = new Log()) {
      Connection connection = client(atClient).connect(server(atServer).address());
      sendAll(connection, 0, 20, MIB);
      assertThat(atServer.awaitTypes(20)).isEqualTo(range(20));
      assertThat(connection.reconnects()).as("one for each end").isBetween(1L, 2L);
      log.await("failed to bind a memory window");
    }
  }

  @Test
  void queuesThatHardwareLocksAreCountedSoThatTheLimitIsNamedAndUsedWell() throws Exception {
    simulated.become(Personality.MLX5);
    for (int device = 2; device <= 8; device++) {
      simulated.addDevice(Personality.MLX5, InetAddress.ofLiteral("127.0.0." + device));
    }
    Messenger client =
        start(builder("client", atClient).policy(Policy.lossyClient()).chunkSize(4 * KIB));
    client.connect(server(atServer).address()).awaitConnected(PATIENCE);
    // The client has registered all that it will, so the limit is the next server's alone.
    simulated.limitLockedMemory(8 * MIB);
    Messenger server = server(atServer);
    assertThatThrownBy(
            () -> {
              for (int link = 0; link < 200; link++) {
                client.connect(server.address()).awaitConnected(PATIENCE);
              }
            })
        .hasMessageContaining("it refused: the locked-memory limit allows no more links");
    assertThat(server.connections()).hasSizeBetween(75, 90);
  }

  @Test
  void aLostPacketIsSentAgainSoonerThanTheKernelWould() throws Exception {
    Duration usual = Duration.ofSeconds(10);
    Messenger server = start(builder("server", atServer).handshakeTimeout(usual).bind(anyPort()));
    start(builder("client", atClient).handshakeTimeout(usual))
        .connect(server.address())
        .awaitConnected(PATIENCE);
    assertThat(Duration.ofNanos(simulated.ackTimeoutNanos()))
        .isBetween(Duration.ofMillis(10), Duration.ofMillis(100));
  }
}
