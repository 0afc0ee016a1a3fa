package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.net.InetAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;
import org.cuttle.memory.Chunk;
import org.cuttle.rdma.Personality;
import org.cuttle.rdma.VerbsSpy;
import org.cuttle.rdma.verbs.Abi;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/** What only the RDMA transport does. It runs on the simulated device and on Soft-RoCE alike. */
@ParameterizedClass(name = "{0}")
@MethodSource("org.cuttle.Fabric#rdma")
@Tag("verbs")
class RdmaTest extends Rig {
  private final Recorder atServer = new Recorder();
  private final Recorder atClient = new Recorder();
  private final VerbsSpy serverSpy;
  private final VerbsSpy clientSpy;

  RdmaTest(Fabric fabric) throws IOException {
    super(fabric);
    serverSpy = new VerbsSpy(verbs());
    clientSpy = new VerbsSpy(verbs());
  }

  private MessengerBuilder spiedServer() {
    return builder("server", atServer, serverSpy.provider());
  }

  private MessengerBuilder spiedClient() {
    return builder("client", atClient, clientSpy.provider());
  }

  @Test
  void eachClusterIsRegisteredOnceForAllWorkersAndLinks() throws Exception {
    Messenger server = start(spiedServer().workers(2).bind(anyPort()));
    Messenger client = start(spiedClient().workers(2));
    for (int i = 1; i <= 6; i++) {
      Connection connection = client.connect(server.address());
      send(connection, i, 10);
      connection.close();
      atServer.awaitEvents("closed", i);
    }
    assertThat(List.of(serverSpy.registrations(), clientSpy.registrations())).containsOnly(2);
    await("the queue pairs to go", () -> serverSpy.queuePairs() + clientSpy.queuePairs() == 0);
  }

  @Test
  void aPayloadInTheSendClusterIsPostedAsItIs() throws Exception {
    Messenger client = start(spiedClient());
    Connection connection = client.connect(server(atServer).address());
    try (Chunk chunk = client.memory().send().takeChunk().write(payload(0, 8000))) {
      CompletableFuture<Fate> fate = new CompletableFuture<>();
      connection.lend(new Envelope(0).data(chunk.readable()), fate::complete);
      assertThat(fate.get()).isEqualTo(Fate.ACKNOWLEDGED);
      assertThat(clientSpy.takeDoorbells().stream().flatMap(List::stream))
          .anyMatch(send -> send.addresses().contains(chunk.address()) && send.bytes() >= 8024);
    }
  }

  @Test
  @Tag("capped")
  @Tag("shared-queues")
  void sixtyLinksAllWorkAndABusyOneIsGrantedMostOfTheExtraCredits() throws Exception {
    Messenger server = start(spiedServer().bind(anyPort()));
    // The client is small, so that both fit in one process's 8 MiB. The server has the defaults.
    Messenger client =
        start(
            builder("client", atClient)
                .chunkSize(4 * KIB)
                .receiveMemory(MIB)
                .sendMemory(512 * KIB));
    List<Connection> links =
        Stream.generate(() -> client.connect(server.address())).limit(59).toList();
    for (Connection link : links) {
      assertThat(fateOf(link, 0, 10)).isEqualTo(Fate.ACKNOWLEDGED);
    }
    serverSpy.takeDoorbells();
    sendAll(links.getFirst(), 0, 300, 15_000);
    atServer.awaitTypes(59 + 300);
    int spare = (4 * MIB - 256 * KIB) / (16 * KIB) - 59 * 2;
    assertThat(VerbsSpy.largestGrant(serverSpy.takeDoorbells())).isBetween(spare * 3 / 4, spare);

    // The busy link is idle now, and a new link's floor has to be recalled from it. There is too
    // little lockable memory left for all of this one to go one-sided.
    send(client.connect(server.address()), 0, 3 * MIB);
    assertThat(atServer.awaitTypes(59 + 301)).hasSize(360);
  }

  @Test
  void aLinkThatTheMemoryLimitHasNoRoomForIsRefusedWithTheCause() throws Exception {
    // A fifth of the limit has room for 48 buffers, and the receive Cluster has 8.
    Messenger server =
        start(
            spiedServer()
                .receiveMemory(256 * KIB + 8 * 16 * KIB)
                .memoryLimit(4 * MIB)
                .bind(anyPort()));
    Messenger client = start(spiedClient().policy(Policy.lossyClient()));
    for (int link = 0; link < 56 / (Personality.CHOSEN.hasSharedQueues() ? 2 : 8); link++) {
      client.connect(server.address()).awaitConnected(PATIENCE);
    }
    assertThatThrownBy(() -> client.connect(server.address()).awaitConnected(PATIENCE))
        .hasMessageContaining("the memory limit allows no more links")
        .hasMessageContaining("Raise memoryLimit");
  }

  @Test
  void trafficInOneDirectionNeverStallsWorkersThatAlwaysSleep() throws Exception {
    Messenger server = start(spiedServer().spin(Duration.ZERO).bind(anyPort()));
    Connection connection = start(spiedClient().spin(Duration.ZERO)).connect(server.address());
    for (int type = 0; type < 500; type++) {
      assertThat(fateOf(connection, type, type)).isEqualTo(Fate.ACKNOWLEDGED);
    }
    sendAll(connection, 500, 1000, 16_000);
    assertThat(atServer.awaitTypes(1000)).isEqualTo(range(1000));
    assertThat(connection.reconnects()).isZero();
  }

  @Test
  void queuePairsThatFailUnderLoadOrCannotBeMadeLoseNothing() throws Exception {
    Connection connection =
        start(spiedClient()).connect(start(spiedServer().bind(anyPort())).address());
    for (int round = 0; round < 10; round++) {
      connection.awaitConnected(PATIENCE);
      VerbsSpy victim = round % 2 == 0 ? serverSpy : clientSpy;
      sendAll(connection, round * 50, round * 50 + 50, 16_000);
      atServer.awaitTypes(round * 50 + 1);
      victim.refuseQueuePairs(true);
      victim.failQueuePairs();
      atClient.awaitEvents("interrupted", round + 1);
      victim.refuseQueuePairs(false);
    }
    assertThat(atServer.awaitTypes(500)).isEqualTo(range(500));
  }

  @Test
  void aSessionMovesToTcpInsideAMessageAndBackWhenRdmaReturns() throws Exception {
    Messenger server = start(spiedServer().bind(new Address("", fabric.host(), 0)));
    Connection connection = start(spiedClient()).connect(server.address());
    assertThat(connection.awaitConnected(PATIENCE).transport()).contains("rdma");

    clientSpy.refuseQueuePairs(true);
    // The server posts the Reads. With no memory windows there are none, and the client posts
    // sends.
    (Personality.CHOSEN.hasMemoryWindows() ? serverSpy : clientSpy).failAfter(4 * MIB);
    send(connection, 0, 16 * MIB);
    CompletableFuture<Void> load = async(() -> sendAll(connection, 1, 300, 20_000));
    atClient.awaitEvent("interrupted");
    assertThat(atServer.awaitTypes(1).getFirst()).isZero();
    assertThat(connection.transport()).contains("tcp");
    load.join();

    clientSpy.refuseQueuePairs(false);
    int sent = 300;
    for (; !connection.transport().equals(Optional.of("rdma")); sent++) {
      assertThat(fateOf(connection, sent, 20_000)).isEqualTo(Fate.ACKNOWLEDGED);
      assertThat(sent).isLessThan(2_000_000);
    }
    sendAll(connection, sent, sent + 10, 20_000);
    assertThat(atServer.awaitTypes(sent + 10)).isEqualTo(range(sent + 10));
    assertThat(atClient.events).containsExactly("connected", "interrupted", "resumed", "resumed");
    assertThat(atServer.events).containsOnlyOnce("accepted").doesNotContain("reset");
  }

  @Test
  void aPortThatIsDownIsNamedAndABareAddressUsesTcp() throws Exception {
    Messenger early = server(atServer);
    setPortUp(false);
    try {
      assertThatThrownBy(() -> server(atServer)).hasMessageContaining("is down. Check its cable");
      assertThatThrownBy(() -> client(atClient).connect(early.address()).awaitConnected(PATIENCE))
          .hasMessageContaining("is down. Check its cable");
      Messenger bare = start(builder("server", atServer).bind(new Address("", fabric.host(), 0)));
      assertThat(client(atClient).connect(bare.address()).awaitConnected(PATIENCE).transport())
          .contains("tcp");
    } finally {
      setPortUp(true);
    }
  }

  /** In the guest, that is to pull the cable at the far end. */
  private void setPortUp(boolean up) throws Exception {
    simulated.setPortUp(InetAddress.getLoopbackAddress(), up);
    if (fabric == Fabric.SOFT_ROCE) {
      DeviceTest.run(
          "ip link set roce1 %s; until rdma link show rxe0/1 | grep -q 'state %s'; do :; done"
              .formatted(up ? "up" : "down", up ? "ACTIVE" : "DOWN"));
    }
  }

  @Test
  void anExplicitSchemeNeverFailsOver() throws Exception {
    Messenger server = start(spiedServer().bind(new Address("", fabric.host(), 0)));
    clientSpy.refuseQueuePairs(true);
    Address rdma = new Address("rdma", fabric.host(), server.address().port());
    assertThatThrownBy(
            () -> start(spiedClient()).connect(rdma, Policy.lossyClient()).awaitConnected(PATIENCE))
        .hasMessageContaining("the test refuses queue pairs");
  }

  @Test
  void aBareAddressReachesAPeerThatListensOnTcpAlone() throws Exception {
    Messenger server = start(spiedServer().bind(new Address("tcp", fabric.host(), 0)));
    Address bare = new Address("", fabric.host(), server.address().port());
    assertThat(
            start(spiedClient())
                .connect(bare, Policy.lossyClient())
                .awaitConnected(PATIENCE)
                .transport())
        .contains("tcp");
  }

  @Test
  void aRecordingPairsEverySignalledPostWithItsCompletion(@TempDir Path dir) throws Exception {
    Path file = dir.resolve("run.jfr");
    try (jdk.jfr.Recording recording = new jdk.jfr.Recording()) {
      recording.start();
      try (Messenger server = server(atServer);
          Messenger client = start(spiedClient())) {
        clientSpy.failAfter(1000); // Just before a post, so that there is something to flush.
        sendAll(client.connect(server.address()), 0, 10, 100_000);
        atServer.awaitTypes(10);
      }
      recording.dump(file);
    }
    Map<String, List<RecordedEvent>> events =
        RecordingFile.readAllEvents(file).stream()
            .collect(Collectors.groupingBy(event -> event.getEventType().getName()));
    Function<RecordedEvent, String> id =
        event ->
            event.getInt("queue") + ":" + event.getLong("number") + event.getString("operation");
    List<RecordedEvent> posts = events.get("org.cuttle.WorkPosted");
    List<RecordedEvent> completions = events.get("org.cuttle.WorkCompleted");
    assertThat(posts.stream().map(id))
        .doesNotHaveDuplicates()
        .containsAll(completions.stream().map(id).toList());
    assertThat(completions.stream().map(id))
        .doesNotHaveDuplicates()
        .containsAll(
            posts.stream()
                .filter(
                    post ->
                        post.getBoolean("signalled")
                            && !post.getString("operation").equals("receive"))
                .map(id)
                .toList());
    assertThat(completions).anyMatch(event -> event.getInt("status") == Abi.IBV_WC_WR_FLUSH_ERR);
    assertThat(events).containsKeys("org.cuttle.QueueChanged", "org.cuttle.ConnectionChanged");
  }
}
