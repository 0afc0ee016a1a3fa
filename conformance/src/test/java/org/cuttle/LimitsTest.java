package org.cuttle;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.Token;
import org.cuttle.metrics.Counter;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/**
 * Each limit refuses by name, is counted, and lets real peers go on. They sit above the transport,
 * so TCP serves for all.
 */
class LimitsTest extends Rig {
  private static final ByteBuffer NO_FRONT = ByteBuffer.allocate(0);

  private final Recorder atServer = new Recorder();
  private final Recorder atClient = new Recorder();

  @AutoClose private final Log log = new Log();

  LimitsTest() {
    super(Fabric.TCP);
  }

  private MessengerBuilder limited() throws IOException {
    return builder("server", atServer).bind(anyPort());
  }

  @Test
  void frontSize() throws Exception {
    Messenger server = start(limited().maxFrontSize(2000));
    Messenger client = client(atClient);
    Connection connection = client.connect(server.address()).awaitConnected(PATIENCE);
    assertThatThrownBy(() -> connection.send(new Envelope(0).front(new byte[2001])))
        .hasMessageContaining("the limit is 2000 (maxFrontSize)");
    try (RawPeer peer = new RawPeer(server.address()).connect()) {
      peer.frame(Header.MESSAGE, RawPeer.MESSAGES, ByteBuffer.allocate(2001), 0);
      peer.awaitClose();
    }
    log.await("maxFrontSize is 2000");
    assertThat(List.of(server, client))
        .allMatch(each -> each.counters().get(Counter.MESSAGES_TOO_LARGE) == 1);
  }

  @Test
  void connections() throws Exception {
    Messenger server = start(limited().maxConnections(1));
    Messenger client = client(atClient);
    Connection first = client.connect(server.address()).awaitConnected(PATIENCE);
    assertThatThrownBy(
            () -> client.connect(server.address(), Policy.lossyClient()).awaitConnected(PATIENCE))
        .hasMessageContaining("maxConnections is reached, at 1");
    assertThat(server.counters()).containsEntry(Counter.CONNECTIONS_REFUSED, 1L);
    Connection patient = client.connect(server.address());
    atClient.awaitEvents("refused", 2);
    first.close();
    patient.awaitConnected(PATIENCE);
  }

  @Test
  void dialledConnections() throws Exception {
    Address address = start(limited()).address();
    Messenger client = start(builder("client", atClient).maxConnections(1));
    Connection first = client.connect(address).awaitConnected(PATIENCE);
    assertThatThrownBy(() -> client.connect(address).awaitConnected(PATIENCE))
        .hasMessageContaining("this messenger's maxConnections is reached, at 1");
    first.close();
    atClient.awaitEvents("closed", 2);
    client.connect(address).awaitConnected(PATIENCE);
    assertThat(client.counters()).containsEntry(Counter.CONNECTIONS_REFUSED, 1L);
  }

  @Test
  void tasks() throws Exception {
    Connection connection = client(atClient).connect(start(limited()).address());
    try (AutoCloseable _ = holdWorker(connection)) {
      range(4096).forEach(_ -> connection.execute(() -> {}));
      assertThatThrownBy(() -> connection.execute(() -> {}))
          .hasMessageContaining("queue of 4096 tasks is full");
    }
  }

  @Test
  void sizesThatAreNotSetFollowTheOthers() throws Exception {
    assertThat(fateOf(client(atClient).connect(start(limited().workers(16)).address()), 0, 1))
        .isEqualTo(Fate.ACKNOWLEDGED);
    assertThat(limited().workers(9).settings()).containsEntry("receiveMemory", "6 MiB");
    assertThat(limited().workers(64).settings())
        .containsEntry("receiveMemory", "24 MiB")
        .containsEntry("sendMemory", "8 MiB");
    assertThat(limited().memoryLimit(32 * MIB).settings()).containsEntry("maxMessageSize", "8 MiB");
    assertThat(Internals.memoryLimitOf(limited().maxMessageSize(1024 * MIB)))
        .isGreaterThanOrEqualTo(4096L * MIB);
    assertThatThrownBy(limited().memoryLimit(32 * MIB).maxMessageSize(16 * MIB)::start)
        .hasMessage(
            "memoryLimit = 32 MiB is too little: maxMessageSize = 16 MiB needs at least 64 MiB");
  }

  /** Returns a server that keeps half of its limit, and so has room for one message of 2 MiB. */
  private Messenger withRoomForOneMessage() throws Exception {
    Messenger server = start(limited().memoryLimit(8 * MIB).silenceTimeout(Duration.ofSeconds(1)));
    atServer.keeping = true;
    sendAll(client(new Recorder()).connect(server.address()), 0, 2, 2 * MIB);
    atServer.awaitTypes(2);
    return server;
  }

  @Test
  void aLivePeerThatNeverSendsItsReservedDataMakesWay() throws Exception {
    Messenger server = withRoomForOneMessage();
    try (RawPeer staller = new RawPeer(server.address()).connect()) {
      staller.announce(2 * MIB);
      send(client(atClient).connect(server.address()), 7, 2 * MIB);
      await(
          "it to make way",
          () -> {
            unlessClosed(() -> staller.frame(Header.KEEPALIVE, 0, NO_FRONT, 0));
            return atServer.types().contains(7);
          });
      assertThat(atServer.causes.element()).hasMessageContaining("stalled inside a large message");
    }
  }

  @Test
  void creditThatIsDemandedAndNeverUsed() throws Exception {
    Messenger server = withRoomForOneMessage();
    try (RawPeer hoarder = new RawPeer(server.address())) {
      hoarder.connect().demand(RawPeer.MESSAGES, 2 * MIB);
      send(client(atClient).connect(server.address()), 7, 2 * MIB);
      await(
          "it to make way",
          () -> {
            unlessClosed(() -> hoarder.frame(Header.KEEPALIVE, 0, NO_FRONT, 0));
            return atServer.types().contains(7);
          });
      assertThat(atServer.causes.element())
          .hasMessageContaining("keeps credit that it does not use");
    }
  }

  @Test
  void aTrickleOfDataKeepsNoMemoryFromOthers() throws Exception {
    Messenger server = withRoomForOneMessage();
    try (RawPeer trickler = new RawPeer(server.address()).connect()) {
      trickler.announce(2 * MIB);
      trickler.frame(Header.FRAGMENT, RawPeer.MESSAGES, NO_FRONT, 2 * MIB);
      send(client(atClient).connect(server.address()), 7, 2 * MIB);
      await(
          "it to make way",
          () -> {
            unlessClosed(() -> trickler.write(new byte[1]));
            return atServer.types().contains(7);
          });
      assertThat(atServer.causes.element()).hasMessageContaining("stalled inside a large message");
    }
  }

  @Test
  void unfinishedHandshakes() throws Exception {
    Messenger server = start(limited().maxHandshakes(2));
    int idle = server.memory().chunksInUse();
    List<RawPeer> silent = new ArrayList<>();
    for (int i : range(10)) {
      silent.add(new RawPeer(server.address()));
      if (i % 2 == 0) {
        silent.getLast().hello(new Token(1, i), 0);
      }
    }
    await("six to make way", () -> server.counters().get(Counter.HANDSHAKES_DROPPED) == 6);
    assertThat(server.memory().chunksInUse()).isEqualTo(idle);
    log.await("maxHandshakes was reached");
    assertThat(fateOf(client(atClient).connect(server.address()), 0, 1))
        .isEqualTo(Fate.ACKNOWLEDGED);
    for (RawPeer peer : silent) {
      peer.close();
    }
  }

  @Test
  void sessionsThatWaitForTheirPeers() throws Exception {
    Messenger server = start(limited().maxWaitingSessions(2));
    for (int i : range(3)) {
      new RawPeer(server.address()).connect(new Token(1, i)).close();
    }
    atServer.awaitEvent("closed");
    assertThat(atServer.causes)
        .anyMatch(cause -> cause.getMessage().contains("maxWaitingSessions is reached"));
    assertThat(server.counters())
        .containsEntry(Counter.SESSIONS_DROPPED, 1L)
        .containsEntry(Counter.CONNECTIONS, 2L);
  }

  @Test
  void halfReceivedMessages() throws Exception {
    Messenger server = start(limited().memoryLimit(8 * MIB).silenceTimeout(Duration.ofSeconds(1)));
    List<RawPeer> stalled = new ArrayList<>();
    for (int i : range(10)) {
      RawPeer peer = new RawPeer(server.address());
      stalled.add(peer);
      peer.instance = i;
      peer.silenceMillis = 400; // It must stay alive while it waits for the others to make way.
      peer.connect(new Token(1, i)).announce(MIB);
      peer.frame(Header.FRAGMENT, RawPeer.MESSAGES, NO_FRONT, MIB);
      peer.write(new byte[1]);
      assertThat(count(server, Counter.MEMORY_IN_USE)).isLessThanOrEqualTo(8 * MIB);
    }
    assertThat(count(server, Counter.PARTIALS_DROPPED)).as("ten do not fit").isPositive();

    Connection real = client(atClient).connect(server.address());
    sendAll(real, 0, 10, MIB);
    assertThat(atServer.awaitTypes(10)).isEqualTo(range(10));
    assertThat(real.reconnects()).isZero();
    for (RawPeer peer : stalled) {
      peer.close();
    }
  }

  @Test
  void halfReceivedMessagesOfPeersThatHaveGone() throws Exception {
    Messenger server = start(limited().memoryLimit(4 * MIB));
    for (int i : range(8)) {
      try (RawPeer peer = new RawPeer(server.address())) {
        peer.instance = i;
        peer.connect(new Token(1, i)).demand(RawPeer.MESSAGES, Header.BYTES + 32 * KIB + MIB / 2);
        int flags = RawPeer.MESSAGES | Header.FRAGMENTED;
        peer.frame(Header.MESSAGE, flags, ByteBuffer.allocate(32 * KIB), MIB / 2);
      }
      atServer.awaitEvents("interrupted", i + 1);
      assertThat(count(server, Counter.MEMORY_IN_USE)).isLessThanOrEqualTo(4 * MIB);
    }
    assertThat(count(server, Counter.PARTIALS_DROPPED)).as("eight do not fit").isPositive();
    assertThat(server.connections()).as("they may all resume").hasSize(8);
  }

  @Test
  void pendingRequests() throws Exception {
    Messenger client = start(builder("client", atClient).maxPendingRequests(1));
    Connection connection = client.connect(start(limited()).address());
    Future<?> first = connection.request(message(0, 1), PATIENCE);
    assertThatThrownBy(connection.request(message(1, 1), PATIENCE)::get)
        .hasCauseInstanceOf(BackPressureException.class)
        .hasMessageContaining("maxPendingRequests");
    assertThat(client.counters()).containsEntry(Counter.REQUESTS_REFUSED, 1L);
    first.cancel(false);
    assertThat(connection.request(message(2, 1), PATIENCE).isDone()).isFalse();
    connection.markDown();
  }

  @Test
  void anotherClustersPeerIsKeptOut() throws Exception {
    Messenger server = start(limited().cluster("production"));
    assertThatThrownBy(
            () ->
                start(builder("client", atClient).cluster("test"))
                    .connect(server.address())
                    .awaitConnected(PATIENCE))
        .hasMessageContaining("is of another cluster, 'test'");
    assertThat(server.counters()).containsEntry(Counter.STRANGERS_REFUSED, 1L);
  }

  @Test
  void aResumeOfSomeoneElsesSessionLeavesItUntouched() throws Exception {
    Messenger server = start(limited());
    Connection victim = client(atClient).connect(server.address()).awaitConnected(PATIENCE);
    try (RawPeer thief = new RawPeer(server.address())) {
      assertThat(thief.hello(Internals.tokenOf(victim), Greeting.LOSSLESS | Greeting.RESUMING))
          .isEqualTo(Header.REFUSE);
    }
    assertThat(fateOf(victim, 0, 1)).isEqualTo(Fate.ACKNOWLEDGED);
    assertThat(atServer.events).containsExactly("accepted");
  }

  @Test
  void anotherHostCannotOustALivePeerByClaimingItsAddress() throws Exception {
    Messenger server = start(limited().policy(Policy.losslessPeer()));
    Messenger real = start(builder("real", atClient).policy(Policy.losslessPeer()).bind(anyPort()));
    Connection toReal = server.connect(real.address()).awaitConnected(PATIENCE);
    Recorder atImpostor = new Recorder();
    start(
            builder("impostor", atImpostor)
                .policy(Policy.losslessPeer())
                .advertise(real.address())
                .sourceAddress(InetAddress.ofLiteral("127.0.0.2")))
        .connect(server.address())
        .awaitConnected(PATIENCE);
    assertThat(atServer.awaitAccepted()).isNotSameAs(toReal);
    assertThat(server.connect(real.address())).isSameAs(toReal);
    assertThat(fateOf(toReal, 0, 1)).isEqualTo(Fate.ACKNOWLEDGED);
    assertThat(atImpostor.types()).isEmpty();
    assertThat(atServer.events).containsExactly("connected", "accepted");
  }

  @Test
  void aPeersNameStaysOneInertLine() throws Exception {
    Messenger server = start(limited());
    try (RawPeer peer = new RawPeer(server.address())) {
      peer.name = "a\nb\033[2J" + (char) 0x202E;
      peer.connect();
      assertThat(atServer.awaitAccepted().peer().orElseThrow().name()).matches("[ -~]+");
      assertThat(server.dump()).hasLineCount(1);
    }
    log.await("Lost the link to 'a");
    assertThat(log.text()).matches("[ -~]+\\R");
  }

  @Test
  void aCrowdOfStrangersCostsAFewLines() throws Exception {
    Messenger server = start(limited());
    for (int _ : range(200)) {
      try (RawPeer stranger = new RawPeer(server.address())) {
        stranger.write("GET / HTTP/1.1\r\n\r\n".getBytes(UTF_8));
        stranger.awaitClose();
      }
    }
    assertThat(server.counters()).containsEntry(Counter.STRANGERS_REFUSED, 200L);
    assertThat(log.text().lines().count()).isBetween(1L, 10L);
  }

  private interface Write {
    void run() throws IOException;
  }

  private static void unlessClosed(Write write) {
    try {
      write.run();
    } catch (IOException closed) {
      // The server has evicted this peer, which is what the test waits for.
    }
  }
}
