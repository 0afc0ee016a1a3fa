package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What broken links, restarts and silence do to a session. */
@OnEveryFabric
class ResumeTest extends Rig {
  private final Recorder atServer = new Recorder();
  private final Recorder atClient = new Recorder();
  private final Faults toServer = new Faults(1);
  private final Faults toClient = new Faults(2);

  ResumeTest(Fabric fabric) {
    super(fabric);
  }

  private Messenger faultyServer() throws IOException {
    return start(builder("server", atServer, toServer).bind(anyPort()));
  }

  private Messenger faultyClient() throws IOException {
    return start(builder("client", atClient, toClient));
  }

  /** Every step of one direction of a handshake: around the edges of its two frames. */
  private static List<Integer> handshakeCuts(Messenger sender) {
    int greeting = 24 + Internals.greetingBytes(sender);
    int all = greeting + 24 + 48; // SYNC lists the two circuits that every session has.
    return List.of(0, 1, 24, greeting - 1, greeting, greeting + 1, greeting + 24, all - 1, all);
  }

  @Test
  void aFirstHandshakeBrokenAtAnyStepIsRetried() throws Exception {
    Messenger server = faultyServer();
    Messenger client = faultyClient();
    int sent = 0;
    for (Faults end : List.of(toServer, toClient)) {
      for (int cut : handshakeCuts(end == toServer ? client : server)) {
        long breaks = end.breaks();
        end.breakAfter(cut);
        Connection connection = client.connect(server.address());
        assertThat(fateOf(connection, sent++, 100)).isEqualTo(Fate.ACKNOWLEDGED);
        assertThat(end.breaks()).isEqualTo(breaks + 1);
        connection.close();
        atClient.awaitEvents("closed", sent);
        await("the links to go", () -> server.connections().isEmpty());
      }
    }
    assertThat(atServer.types()).isEqualTo(range(sent));
    assertThat(Collections.frequency(atServer.events, "accepted")).isEqualTo(sent);
  }

  @Test
  void aLossyHandshakeThatBreaksIsRetriedToo() throws Exception {
    Messenger server = faultyServer();
    toClient.breakAfter(30);
    send(faultyClient().connect(server.address(), Policy.lossyClient()), 0, 100);
    assertThat(atServer.awaitTypes(1)).containsExactly(0);
    assertThat(atClient.events).containsExactly("connected");
  }

  @Test
  void aResumeBrokenAtAnyStepIsRetried() throws Exception {
    Messenger server = faultyServer();
    Messenger client = faultyClient();
    Connection connection = client.connect(server.address());
    Connection accepted = atServer.awaitAccepted();
    int sent = 0;
    for (Faults end : List.of(toServer, toClient)) {
      for (int cut : handshakeCuts(end == toServer ? client : server)) {
        toClient.refuse(true).breakAll();
        await(
            "the break", () -> connection.transport().isEmpty() && accepted.transport().isEmpty());
        long breaks = end.breaks();
        end.breakAfter(cut);
        send(connection, sent, 100);
        send(accepted, sent++, 100);
        toClient.refuse(false);
        atServer.awaitTypes(sent);
        atClient.awaitTypes(sent);
        assertThat(end.breaks()).isEqualTo(breaks + 1);
      }
    }
    assertThat(atServer.types()).isEqualTo(range(sent));
    assertThat(atClient.types()).isEqualTo(range(sent));
    assertThat(atClient.events).doesNotContain("reset", "remote reset");
  }

  @Test
  void aFrameBrokenAtAnyByteArrivesExactlyOnce() throws Exception {
    Connection connection =
        faultyClient().connect(faultyServer().address()).awaitConnected(PATIENCE);
    // Every byte of a whole frame. Then of a large message's two headers, and of its edges.
    List<int[]> cuts = new ArrayList<>();
    IntStream.rangeClosed(0, 24 + 16).forEach(cut -> cuts.add(new int[] {16, cut}));
    IntStream.rangeClosed(0, 24 + 24 + 2).forEach(cut -> cuts.add(new int[] {20_000, cut}));
    IntStream.of(10_000, 20_047, 20_048).forEach(cut -> cuts.add(new int[] {20_000, cut}));
    int sent = 0;
    for (int[] cut : cuts) {
      toServer.breakAfter(cut[1]);
      assertThat(fateOf(connection, sent++, cut[0])).isEqualTo(Fate.ACKNOWLEDGED);
    }
    for (int cut = 0; cut < 24 + 12 + 16; cut++) { // Of a bundle.
      toServer.breakAfter(cut);
      send(connection, sent++, 16);
      assertThat(fateOf(connection, sent++, 16)).isEqualTo(Fate.ACKNOWLEDGED);
    }
    for (int cut = 0; cut < 24 + 16; cut++) { // And of an acknowledgement.
      toClient.breakAfter(cut);
      assertThat(fateOf(connection, sent++, 16)).isEqualTo(Fate.ACKNOWLEDGED);
    }
    assertThat(atServer.types()).isEqualTo(range(sent));
    assertThat(connection.reconnects()).isEqualTo(cuts.size() + 52 + 40);
  }

  @Test
  void aLossyFrameBrokenAtAnyByteGivesOneResetAndNoPartialMessage() throws Exception {
    Messenger server = faultyServer();
    Messenger client = faultyClient();
    for (int cut = 0; cut < 24 + 16; cut++) {
      Connection connection =
          client.connect(server.address(), Policy.lossyClient()).awaitConnected(PATIENCE);
      toServer.breakAfter(cut);
      assertThat(fateOf(connection, cut, 16)).isEqualTo(Fate.UNKNOWN);
      atClient.awaitEvent("closed");
      atServer.awaitEvent("closed");
      assertThat(atClient.events).containsExactly("connected", "reset", "closed");
      assertThat(atServer.events).containsExactly("accepted", "reset", "closed");
      atClient.events.clear();
      atServer.events.clear();
    }
    assertThat(atServer.types()).isEmpty();
  }

  @Test
  void resumesInsideAMessageAfterTheLinkBreaks() throws Exception {
    Connection connection =
        faultyClient().connect(faultyServer().address()).awaitConnected(PATIENCE);
    toServer.breakAfter(9 * MIB);
    send(connection, 0, 10 * MIB);
    await("the break", () -> toServer.breaks() == 1);
    // Starting over would run into this one. Up to a window of 4 MiB may be sent again, since bytes
    // that have landed behind an unfinished one-sided transfer do not count as received.
    toServer.breakAfter(6 * MIB);
    assertThat(atServer.awaitTypes(1)).containsExactly(0);
    assertThat(toServer.breaks()).isEqualTo(1);
  }

  @Test
  void peersThatDialAndRedialAtOnceUseOneSession() throws Exception {
    for (int round = 0; round < 5; round++) {
      Recorder atA = new Recorder();
      Recorder atB = new Recorder();
      // The delay keeps both handshakes open for long enough to cross.
      Faults faults = new Faults(round).delay(Duration.ofMillis(10));
      Messenger a =
          start(builder("a", atA, faults).policy(Policy.losslessPeer()).workers(2).bind(anyPort()));
      Messenger b =
          start(builder("b", atB, faults).policy(Policy.losslessPeer()).workers(2).bind(anyPort()));
      Connection ab = a.connect(b.address());
      Connection ba = b.connect(a.address());
      for (int breaks = 0; breaks < 3; breaks++) {
        sendAll(ab, breaks * 10, breaks * 10 + 10, 100);
        sendAll(ba, breaks * 10, breaks * 10 + 10, 100);
        assertThat(atA.awaitTypes(breaks * 10 + 10)).isEqualTo(range(breaks * 10 + 10));
        assertThat(atB.awaitTypes(breaks * 10 + 10)).isEqualTo(range(breaks * 10 + 10));
        assertThat(List.of(ab.reconnects(), ba.reconnects())).containsOnly((long) breaks);
        assertThat(a.connections()).containsExactly(ab);
        assertThat(b.connections()).containsExactly(ba);
        faults.breakAll();
        atA.awaitEvents("interrupted", breaks + 1);
        atB.awaitEvents("interrupted", breaks + 1);
      }
      assertThat(a.connect(b.address())).isSameAs(ab);
      List.of(ab, ba).forEach(Connection::markDown);
      a.close();
      b.close();
    }
  }

  @Test
  void aPeerThatAcceptedRedialsWhenTheDiallerCannot() throws Exception {
    Messenger a =
        start(builder("a", atClient, toClient).policy(Policy.losslessPeer()).bind(anyPort()));
    Messenger b = start(builder("b", atServer).policy(Policy.losslessPeer()).bind(anyPort()));
    a.connect(b.address()).awaitConnected(PATIENCE);
    Connection accepted = atServer.awaitAccepted();
    assertThat(b.connect(a.address())).isSameAs(accepted);
    b.stopListening();
    toClient.breakAll();
    atServer.awaitEvent("resumed");
    send(accepted, 0, 10);
    assertThat(atClient.awaitTypes(1)).containsExactly(0);
  }

  /** Ends a messenger as a crash does: its peer hears no farewell. */
  private void crash(Messenger messenger) {
    toClient.refuse(true).breakAll();
    atClient.awaitEvent("interrupted");
    messenger.markDownAll();
    messenger.close();
  }

  @ParameterizedTest
  @ValueSource(strings = {"client", "peer", "peer with reuse"})
  void aRestartedPeerRaisesARemoteResetAndGetsNothingOld(String kind) throws Exception {
    Policy policy =
        switch (kind) {
          case "client" -> Policy.losslessClient();
          case "peer" -> Policy.losslessPeer();
          default -> Policy.losslessPeerWithReuse();
        };
    Messenger old = start(builder("server", atServer, toServer).policy(policy).bind(anyPort()));
    Messenger client = start(builder("client", atClient, toClient).policy(policy).bind(anyPort()));
    Connection connection = client.connect(old.address());
    assertThat(fateOf(connection, 0, 10)).isEqualTo(Fate.ACKNOWLEDGED);
    toClient.silence(true);
    send(connection, 1, 10);
    atServer.awaitTypes(2);
    crash(old);
    send(connection, 2, 10);
    Future<RetainedMessage> request = connection.request(message(3, 10), PATIENCE);

    Recorder atNew = new Recorder();
    start(builder("server", atNew).policy(policy).bind(old.address()));
    toClient.silence(false).refuse(false);
    atClient.awaitEvent("remote reset");
    assertThat(atClient.undelivered).isEqualTo(Map.of(1, Fate.UNKNOWN, 2, Fate.NEVER_SENT));
    assertThatThrownBy(request::get)
        .hasMessageContaining("'server' at " + old.address() + " has restarted");
    assertThat(connection.isOpen()).isEqualTo(!kind.equals("peer"));
    send(connection.isOpen() ? connection : client.connect(old.address()), 4, 10);
    assertThat(atNew.awaitTypes(1)).containsExactly(4);
  }

  @Test
  void aRestartedPeerThatDialsFirstIsToldFromAResumedOne() throws Exception {
    Policy policy = Policy.losslessPeerWithReuse();
    Messenger old = start(builder("b", atServer, toServer).policy(policy).bind(anyPort()));
    Messenger a = start(builder("a", atClient, toClient).policy(policy).bind(anyPort()));
    Connection connection = a.connect(old.address()).awaitConnected(PATIENCE);
    toServer.refuse(true);
    crash(old);
    send(connection, 1, 10);
    Recorder atNew = new Recorder();
    Faults toNew = new Faults(3).refuse(true);
    Messenger restarted = start(builder("b", atNew, toNew).policy(policy).bind(old.address()));
    restarted.stopListening(); // So the first link can only be its own.
    Connection back = restarted.connect(a.address());
    back.schedule(() -> {}, Duration.ZERO).get();
    List.of(toClient, toNew).forEach(each -> each.refuse(false));
    send(back, 2, 10);
    assertThat(atClient.awaitTypes(1)).containsExactly(2);
    assertThat(atClient.events)
        .containsExactly("connected", "interrupted", "remote reset", "connected");
    assertThat(atClient.undelivered).isEqualTo(Map.of(1, Fate.NEVER_SENT));
    assertThat(a.connections()).containsExactly(connection);
  }

  @Test
  void aPeerThatRestartsWhileItsOldLinkSeemsAliveGetsTheOldHandleOnceThatLinkFails()
      throws Exception {
    Policy policy = Policy.losslessPeerWithReuse();
    Messenger old = start(builder("b", atServer, toServer).policy(policy).bind(anyPort()));
    Messenger a = start(builder("a", atClient, toClient).policy(policy).bind(anyPort()));
    Connection connection = a.connect(old.address()).awaitConnected(PATIENCE);
    toClient.silence(true); // It goes on believing in its link.
    send(connection, 1, 10);
    atServer.awaitTypes(1);
    toServer.refuse(true);
    old.markDownAll();
    old.close();
    toClient.silence(false);
    Recorder atNew = new Recorder();
    Messenger restarted = start(builder("b", atNew).policy(policy).bind(old.address()));
    send(restarted.connect(a.address()), 2, 10);
    assertThat(atClient.awaitTypes(1)).containsExactly(2);
    Connection accepted = atClient.awaitAccepted();
    toClient.breakAll();
    atClient.awaitEvents("connected", 2);
    assertThat(atClient.events).containsOnlyOnce("remote reset");
    assertThat(atClient.undelivered).isEqualTo(Map.of(1, Fate.UNKNOWN));
    send(connection, 3, 10);
    assertThat(atNew.awaitTypes(1)).containsExactly(3);
    assertThat(a.connections()).containsExactly(accepted);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aFrozenPeerIsNoticedAndItsRequestsFailByName(boolean lossless) throws Exception {
    Messenger server = faultyServer();
    Duration silence = Duration.ofSeconds(fabric == Fabric.SOFT_ROCE ? 3 : 1);
    Messenger client =
        start(
            builder("client", atClient, toClient).silenceTimeout(silence).sessionTimeout(silence));
    Connection connection =
        client.connect(server.address(), lossless ? Policy.losslessClient() : Policy.lossyClient());
    connection.awaitConnected(PATIENCE);
    toClient.silence(true);
    assertThatThrownBy(connection.request(message(0, 10), PATIENCE)::get)
        .hasMessageContaining("'server' at " + server.address())
        .hasMessageContaining("silent for " + silence.toMillis() + " ms");
    atClient.awaitEvent("closed");
    assertThat(atClient.events).endsWith("reset", "closed");
  }

  @Test
  void aServerForgetsAClientThatStaysAwayWhichThenLearnsOfIt() throws Exception {
    Messenger server =
        start(builder("server", atServer).sessionTimeout(Duration.ofMillis(50)).bind(anyPort()));
    faultyClient().connect(server.address()).awaitConnected(PATIENCE);
    toClient.refuse(true).breakAll();
    atServer.awaitEvent("closed");
    assertThat(atServer.events).containsExactly("accepted", "interrupted", "reset", "closed");
    toClient.refuse(false);
    atClient.awaitEvents("connected", 2);
    assertThat(atClient.events)
        .containsExactly("connected", "interrupted", "remote reset", "connected");
  }

  @Test
  void aNameIsResolvedAgainForEachRedial() throws Exception {
    Messenger server = faultyServer();
    InetAddress real = InetAddress.ofLiteral(fabric.host());
    // The simulated device answers on every loopback address, so there the name just fails.
    List<InetAddress> stale =
        fabric == Fabric.SIMULATED_RDMA ? null : List.of(InetAddress.ofLiteral("127.0.0.2"));
    AtomicReference<List<InetAddress>> answer = new AtomicReference<>(List.of(real));
    AtomicInteger lookups = new AtomicInteger();
    MessengerBuilder builder = builder("client", atClient, toClient);
    Internals.resolveWith(
        builder,
        host -> {
          lookups.incrementAndGet();
          return Optional.ofNullable(answer.get())
              .orElseThrow(() -> new UnknownHostException(host));
        });
    Connection connection =
        start(builder).connect(new Address(fabric.scheme(), "osd1.test", server.address().port()));
    connection.awaitConnected(PATIENCE);
    answer.set(stale);
    toClient.breakAll();
    await("some redials", () -> lookups.get() >= 5);
    send(connection, 0, 10);
    answer.set(List.of(real));
    assertThat(atServer.awaitTypes(1)).containsExactly(0);
    assertThat(atClient.events).containsExactly("connected", "interrupted", "resumed");
  }

  @Test
  void crowdsThatReconnectTogetherLeaveNothingBehind() throws Exception {
    int clients = hasSlowCiphers() ? 8 : 200;
    int rounds = fabric == Fabric.SOFT_ROCE || tls ? 5 : 10;
    Messenger server =
        start(builder("server", atServer, toServer).receiveMemory(16 * MIB).bind(anyPort()));
    Messenger client = start(builder("client", atClient).receiveMemory(16 * MIB));
    List<Connection> connections =
        Stream.generate(() -> client.connect(server.address())).limit(clients).toList();
    Supplier<List<Integer>> footprint =
        () ->
            List.of(
                Optional.ofNullable(new File("/proc/self/fd").list())
                    .map(all -> all.length)
                    .orElse(0),
                ManagementFactory.getThreadMXBean().getThreadCount(),
                (int) (count(server, Counter.BLOCKS_IN_USE) + count(client, Counter.BLOCKS_IN_USE)),
                simulated.problems().size());
    List<Integer> first = null;
    for (int round = 0; round <= rounds; round++) {
      for (Connection connection : connections) {
        send(connection, round, 10);
      }
      atServer.awaitTypes((round + 1) * clients);
      first = first == null ? footprint.get() : first;
      if (round < rounds) {
        toServer.breakAll();
        atClient.awaitEvents("resumed", (round + 1) * clients);
      }
    }
    List<Integer> limit = first;
    // The third figure counts blocks. Each of the two workers keeps up to 16 of them for its next
    // writes, and may not have needed that many yet when the first footprint was taken.
    List<Integer> slack = List.of(8, 8, 2 * 16, 8);
    await(
        () ->
            "descriptors, threads, blocks and verbs objects to go from %s back to %s"
                .formatted(footprint.get(), limit),
        () ->
            range(4).stream().allMatch(i -> footprint.get().get(i) <= limit.get(i) + slack.get(i)));
    assertThat(server.connections()).hasSize(clients);
    assertThat(atServer.count).hasValue((rounds + 1) * clients);
  }

  @Test
  void twoClientsWithOneNameAreTwoConnections() throws Exception {
    Messenger server = server(atServer);
    send(client(atClient).connect(server.address()), 0, 10);
    send(client(atClient).connect(server.address()), 1, 10);
    assertThat(atServer.awaitTypes(2)).containsExactlyInAnyOrder(0, 1);
    assertThat(server.connections()).hasSize(2);
  }

  @Test
  void aLossyServerRefusesALosslessClientRatherThanWeakenIt() throws Exception {
    Messenger server =
        start(
            builder("server", atServer).policy("client", Policy.statelessServer()).bind(anyPort()));
    Messenger client = client(atClient);
    assertThatThrownBy(() -> client.connect(server.address()).awaitConnected(PATIENCE))
        .hasMessageContaining("its policy for type 'client' is stateless server");
    assertThat(
            start(builder("mon", atClient).type("mon"))
                .connect(server.address())
                .awaitConnected(PATIENCE)
                .isOpen())
        .isTrue();
    assertThatThrownBy(() -> client.connect(server.address(), Policy.statefulServer()))
        .hasMessageContaining("never dials");
  }

  @Test
  void aMessagePastItsDeadlineIsNotStartedEvenAfterALinkLostIt() throws Exception {
    Connection connection =
        faultyClient().connect(faultyServer().address()).awaitConnected(PATIENCE);
    toClient.refuse(true);
    toServer.breakAfter(0);
    Duration deadline = Duration.ofMillis(fabric == Fabric.SOFT_ROCE ? 2000 : 300);
    connection.send(message(0, 10).deadline(deadline));
    atClient.awaitEvent("interrupted");
    connection.send(message(1, 10).deadline(deadline));
    connection.send(message(2, 10).deadline(PATIENCE));
    await("the deadline", () -> atClient.undelivered.containsKey(1));
    toClient.refuse(false);
    assertThat(atServer.awaitTypes(1)).containsExactly(2);
    assertThat(atClient.undelivered).isEqualTo(Map.of(0, Fate.NEVER_SENT, 1, Fate.NEVER_SENT));
  }
}
