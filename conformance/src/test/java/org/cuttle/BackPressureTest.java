package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.frame.Header;
import org.cuttle.memory.Cluster;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Test;

@OnEveryFabric
class BackPressureTest extends Rig {
  private static final int LIMIT = 8 * MIB;
  private static final Policy SMALL_CLIENT =
      Policy.losslessClient().withQueueLimit(128 * KIB).withWindow(256 * KIB);
  private static final Policy SMALL_SERVER =
      Policy.statefulServer().withQueueLimit(128 * KIB).withWindow(256 * KIB);

  /** How many messages of 1,000 bytes fill a small window. The last has a receipt, so a header. */
  private static final int FITTING =
      (256 * KIB - Header.BYTES + Bundle.PREFIX_BYTES) / (1000 + Bundle.PREFIX_BYTES);

  private final Recorder atServer = Recorder.keeping();
  private final Recorder atClient = new Recorder();

  BackPressureTest(Fabric fabric) {
    super(fabric);
  }

  /** While it keeps one message its throttle is full, so the others wait in the window. */
  private MessengerBuilder throttledServer() throws IOException {
    return builder("server", atServer).policy(SMALL_SERVER).throttle(MIB, 1).bind(anyPort());
  }

  private MessengerBuilder limited(MessengerBuilder server) {
    return server.policy(SMALL_SERVER).memoryLimit(LIMIT).bind(anyPort());
  }

  /**
   * Fills the peer's throttle and window, waits until all has arrived, and then fills the queue.
   */
  private static int stuff(Connection connection, Recorder peer) throws Exception {
    assertThat(fateOf(connection, 0, 1000)).isEqualTo(Fate.ACKNOWLEDGED);
    peer.awaitTypes(1);
    sendAll(connection, 1, FITTING, 1000);
    assertThat(fateOf(connection, FITTING, 1000)).isEqualTo(Fate.ACKNOWLEDGED);
    int sent = FITTING + 1;
    while (connection.send(message(sent, 1000)) == SendResult.ACCEPTED) {
      assertThat(++sent).isLessThanOrEqualTo(1 + FITTING + 130);
    }
    return sent;
  }

  @Test
  void aPeerWhoseThrottleIsFullPushesBackUntilItLetsGo() throws Exception {
    Messenger server = start(throttledServer());
    Connection connection =
        client(atClient).connect(server.address(), SMALL_CLIENT).awaitConnected(PATIENCE);
    int sent;
    try (Log log = new Log()) {
      sent = stuff(connection, atServer);
      assertThat(connection.sendBlocking(message(0, 0), Duration.ofMillis(20)))
          .isEqualTo(SendResult.BACK_PRESSURED);
      assertThat(log.text()).as("waiting is normal").doesNotContain("WARN");
    }
    assertThat(server.dump()).contains(FITTING + " received messages wait for a throttle");
    assertThat(atServer.count).hasValue(1);

    int writableBefore = atClient.writable.get();
    atServer.keeping = false;
    atServer.releaseKept();
    await("room", () -> atClient.writable.get() > writableBefore);
    assertThat(connection.send(message(sent, 1000))).isEqualTo(SendResult.ACCEPTED);
    assertThat(atServer.awaitTypes(sent + 1)).isEqualTo(range(sent + 1));
  }

  @Test
  void aStalledPeerHoldsNoChunksAndStopsNobodyElse() throws Exception {
    Messenger client = client(atClient);
    Connection stalled = client.connect(start(throttledServer()).address(), SMALL_CLIENT);
    stuff(stalled, atServer);
    Recorder atOther = new Recorder();
    sendAll(client.connect(server(atOther).address()), 0, 1000, 4000);
    atOther.awaitTypes(1000);
    Cluster send = client.memory().send();
    await("the send chunks", () -> send.available() == send.chunkCount());
    stalled.markDown();
  }

  @Test
  void bothEndsFullStillPassUrgentMessagesRepliesAndKeepalives() throws Exception {
    atClient.keeping = true;
    Duration silence = Duration.ofSeconds(fabric == Fabric.SOFT_ROCE ? 4 : 1);
    Messenger server = start(throttledServer().silenceTimeout(silence));
    Connection connection =
        start(builder("client", atClient).throttle(MIB, 1).silenceTimeout(silence))
            .connect(server.address(), SMALL_CLIENT);
    Connection accepted = atServer.awaitAccepted();
    int there = stuff(connection, atServer);
    int back = stuff(accepted, atClient);
    assertThat(connection.sendBlocking(message(0, 0), silence.multipliedBy(3).dividedBy(2)))
        .as("pushed back for longer than the silence time-out")
        .isEqualTo(SendResult.BACK_PRESSURED);

    Future<RetainedMessage> reply =
        connection.request(message(-1, 10).priority(Priority.URGENT), PATIENCE);
    atServer.awaitTypes(2);
    assertThat(List.copyOf(atServer.kept).getLast().reply(message(-2, 10)))
        .isEqualTo(SendResult.ACCEPTED);
    reply.get().close();

    for (Recorder end : List.of(atServer, atClient)) {
      end.keeping = false;
      end.releaseKept();
    }
    atServer.awaitTypes(there + 1);
    atClient.awaitTypes(back);
    assertThat(atClient.events).containsExactly("connected");
  }

  @Test
  void largeMessagesTakeTurnsInASmallMemoryLimit() throws Exception {
    Messenger server = start(limited(builder("server", atServer)));
    Messenger client = client(atClient);
    for (int type : range(12)) {
      send(client.connect(server.address()), type, LIMIT / 4);
    }
    for (int turn : range(12)) {
      try (RetainedMessage message = atServer.kept.take()) {
        assertThat(atServer.count.get()).isLessThanOrEqualTo(turn + 3);
        assertThat(count(server, Counter.MEMORY_IN_USE))
            .isBetween((long) message.data().length(), (long) LIMIT);
      }
    }
  }

  @Test
  void keptSmallMessagesHoldNoWireBuffer() throws Exception {
    Messenger server = server(atServer);
    Messenger client = client(atClient);
    sendAll(client.connect(server.address()), 0, 100_000, 8);
    atServer.awaitTypes(100_000);
    atServer.keeping = false;
    sendAll(client.connect(server.address()), 0, 100, 20_000);
    assertThat(atServer.awaitTypes(100_100)).hasSize(100_100);
  }

  /** Their handles outgrow the circuit's grant, and no later traffic comes to wake the receiver. */
  @Test
  void everyBurstOfKeptSmallMessagesIsDispatchedToItsEnd() throws Exception {
    Address server = server(atServer).address();
    Messenger client = client(atClient);
    int total = 0;
    for (int burst = 500; burst <= 6000; burst += 250) {
      try (Connection connection = client.connect(server)) {
        sendAll(connection, 0, burst, 8);
        total += burst;
        assertThat(atServer.awaitTypes(total)).hasSize(total);
      }
      atServer.releaseKept();
    }
  }

  @Test
  void absentPeersThatAreOwedDataHoldNoChunks() throws Exception {
    Faults faults = new Faults(1).refuse(true);
    Recorder atLive = new Recorder();
    Address live = server(atLive).address();
    Messenger client = start(builder("client", (_, _) -> {}, faults));
    List<Connection> away = Stream.generate(() -> client.connect(live)).limit(200).toList();
    for (Connection connection : away) {
      sendAll(connection, 0, 4, 10_000);
    }
    away.getFirst().schedule(() -> {}, Duration.ZERO).get();
    Cluster send = client.memory().send();
    assertThat(send.available()).isEqualTo(send.chunkCount());
    away.stream().skip(1).forEach(Connection::markDown);
    faults.refuse(false);
    assertThat(atLive.awaitTypes(4)).isEqualTo(range(4));
  }

  @Test
  void worksWithAlmostNoSendChunks() throws Exception {
    atServer.keeping = false;
    Messenger server = server(atServer);
    Messenger client = start(builder("client", atClient).sendMemory(64 * KIB));
    List<Connection> connections =
        Stream.generate(() -> client.connect(server.address())).limit(8).toList();
    for (int type = 0; type < 10; type++) {
      for (Connection connection : connections) {
        send(connection, type, type * 9000);
      }
    }
    assertThat(atServer.awaitTypes(80)).hasSize(80);
  }

  @Test
  void peersThatVanishInsideLargeMessagesDoNotWedgeTheMemoryLimit() throws Exception {
    atServer.keeping = false;
    Faults toServer = new Faults(1);
    Messenger server = start(limited(builder("server", atServer, toServer)));
    List<Faults> toVanishers = List.of(new Faults(2), new Faults(3), new Faults(4));
    for (int type : range(toVanishers.size())) {
      Connection vanisher =
          start(builder("vanisher", new Recorder(), toVanishers.get(type)))
              .connect(server.address())
              .awaitConnected(PATIENCE);
      toVanishers.get(type).refuse(true);
      toServer.breakAfter(MIB);
      send(vanisher, type, LIMIT / 4);
      atServer.awaitEvents("interrupted", type + 1);
      assertThat(count(server, Counter.MEMORY_IN_USE)).isGreaterThanOrEqualTo(LIMIT / 4);
    }

    assertThat(fateOf(client(atClient).connect(server.address()), 3, LIMIT / 4))
        .isEqualTo(Fate.ACKNOWLEDGED);
    assertThat(count(server, Counter.PARTIALS_DROPPED)).isPositive();
    toVanishers.forEach(each -> each.refuse(false));
    assertThat(atServer.awaitTypes(4)).startsWith(3).containsExactlyInAnyOrder(0, 1, 2, 3);
  }

  @Test
  void aLargeMessageThatIsWaitingForRoomStillHasItsDeadline() throws Exception {
    Messenger server = start(limited(builder("server", atServer)));
    Connection connection = client(atClient).connect(server.address());
    sendAll(connection, 0, 3, MIB);
    assertThat(fateOf(connection, 3, MIB)).isEqualTo(Fate.ACKNOWLEDGED);
    connection.send(message(4, LIMIT / 4).deadline(Duration.ofMillis(300)));
    assertThat(fateOf(connection, 5, 10)).isEqualTo(Fate.ACKNOWLEDGED);
    assertThat(atServer.awaitTypes(5)).containsExactly(0, 1, 2, 3, 5);
    assertThat(atClient.undelivered).isEqualTo(Map.of(4, Fate.NEVER_SENT));
  }
}
