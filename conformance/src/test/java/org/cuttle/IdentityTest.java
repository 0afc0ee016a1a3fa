package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.cuttle.metrics.Counter;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Peers are told apart by who they are, whatever their addresses and names lead to. */
class IdentityTest {
  private static final Duration A_WHILE = Duration.ofSeconds(1);
  private static final Duration HANDSHAKE_TIMEOUT = Duration.ofSeconds(10);
  private static final Duration LONGEST_BACKOFF = Duration.ofSeconds(2);
  private static final String BALANCER = "tcp://198.51.100.100:1";

  @AutoClose private final Log log = new Log();
  @AutoClose private final SimulatedHosts hosts = new SimulatedHosts();
  private final Recorder atOne = Recorder.echoing();
  private final Recorder atTwo = Recorder.echoing();
  private final Recorder atHub = new Recorder();

  private static MessengerBuilder node(String name, int host, Recorder recorder) {
    return Messenger.builder(name).dispatcher(recorder).bind("tcp://198.51.100." + host + ":1");
  }

  private static MessengerBuilder peer(String name, int host, Recorder recorder) {
    return node(name, host, recorder).policy(Policy.losslessPeerWithReuse());
  }

  private Connection linked(Connection connection) {
    hosts.runUntil(
        () -> connection.lanes().stream().allMatch(each -> each.transport().isPresent()));
    return connection;
  }

  private static String peerOf(Connection connection) {
    return connection.peer().orElseThrow().name();
  }

  /** Sends each dial to the balancer to the next of these hosts, and then starts again. */
  private void balanceOver(int... turns) {
    AtomicInteger next = new AtomicInteger();
    hosts.route =
        address ->
            address.getAddress().getHostAddress().endsWith(".100")
                ? new InetSocketAddress(
                    "198.51.100." + turns[next.getAndIncrement() % turns.length], 1)
                : address;
  }

  @ParameterizedTest
  @CsvSource({"one, two", "same, same"})
  void peersThatGiveOneAddressKeepTheirOwnSessions(String first, String second) throws IOException {
    Messenger hub = hosts.start(peer("hub", 9, atHub));
    Connection fromOne =
        linked(hosts.start(peer(first, 1, atOne).advertise(BALANCER)).connect(hub.address()));
    Connection fromTwo =
        linked(hosts.start(peer(second, 2, atTwo).advertise(BALANCER)).connect(hub.address()));
    for (int type : Rig.range(5)) {
      fromOne.send(Rig.message(type, 10));
      fromTwo.send(Rig.message(type, 10));
      hosts.faultsOf(hub).breakAll();
      hosts.runFor(A_WHILE);
    }
    assertThat(atHub.received).hasSize(10);
    assertThat(hub.connections()).hasSize(2);
    assertThat(List.of(atHub, atOne, atTwo))
        .noneMatch(each -> each.events.contains("remote reset"));
  }

  @Test
  void aNewcomerOfAnotherNameDoesNotInheritTheSessionOfThePeerThatHadItsAddress()
      throws IOException {
    Messenger hub = hosts.start(peer("hub", 9, atHub));
    Messenger one = hosts.start(peer("one", 1, atOne));
    linked(one.connect(hub.address()));
    Connection toOne = atHub.accepted.remove();
    hosts.kill(one);
    linked(hosts.start(peer("two", 1, atTwo)).connect(hub.address()));
    assertThat(peerOf(hub.connect(one.address()))).isEqualTo("two");
    toOne.send(Rig.message(1, 10));
    hosts.runUntil(() -> !toOne.isOpen());
    assertThat(atHub.undelivered).containsOnlyKeys(1);
    assertThat(atTwo.received).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(strings = {"127.0.0.1", "[::1]", "169.254.0.7", "[fe80::7]", "localhost"})
  void anAddressThatMeansNothingOutsideItsHostIsNeverDialled(String host) throws IOException {
    hosts.names.put("localhost", List.of("127.0.0.1"));
    Messenger hub = hosts.start(peer("hub", 9, atHub));
    Messenger one = hosts.start(peer("one", 1, atOne).advertise("tcp://" + host + ":1"));
    linked(one.connect(hub.address()));
    assertThat(linked(hub.connect(one.address())).peer()).isPresent();
    assertThat(hub.connections()).as("it is still one peer with one session").hasSize(1);

    Messenger two = hosts.start(peer("two", 2, atTwo).advertise("tcp://" + host + ":1"));
    linked(two.connect(hub.address()));
    hosts.kill(two);
    hosts.runFor(HANDSHAKE_TIMEOUT);
    assertThat(hosts.dials).allMatch(each -> each.getAddress().getHostAddress().startsWith("198."));
  }

  @Test
  void aPeerThatBindsLoopbackFirstIsDialledBackAtItsOtherAddress() throws IOException {
    Messenger hub = hosts.start(peer("hub", 9, atHub));
    Messenger one =
        hosts.start(
            Messenger.builder("one")
                .policy(Policy.losslessPeer())
                .bind("tcp://127.0.0.1:1")
                .bind("tcp://198.51.100.1:1"));
    linked(one.connect(hub.address()));
    assertThat(atHub.accepted.remove().address()).isEqualTo(one.addresses().getLast());
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aMessageForADeadPeerNeverComesBackToItsSender(boolean dialledIt) throws IOException {
    Messenger hub = hosts.start(peer("node", 9, atHub));
    Messenger dead = hosts.start(peer("node", 1, atOne));
    linked(dialledIt ? hub.connect(dead.address()) : dead.connect(hub.address()));
    Connection connection = hub.connections().getFirst();
    hosts.kill(dead);
    hosts.route = _ -> new InetSocketAddress("198.51.100.9", 1);
    for (int type : Rig.range(6)) {
      connection.send(Rig.message(type, 10));
      hosts.runFor(HANDSHAKE_TIMEOUT);
    }
    assertThat(atHub.received).isEmpty();
    assertThat(log.text()).contains("the address leads back to this messenger");
  }

  @Test
  void aPeerMayStillDialItself() throws IOException {
    Messenger hub = hosts.start(peer("hub", 9, atHub));
    Connection self = linked(hub.connect(hub.address()));
    hosts.faultsOf(hub).breakAll();
    self.send(Rig.message(1, 10));
    hosts.runUntil(() -> atHub.types().contains(1));
    assertThat(atHub.events).doesNotContain("remote reset");
  }

  @ParameterizedTest
  @ValueSource(strings = {"default", "another"})
  void aSessionResumesThroughABalancerThatFirstOffersOtherNodes(String theirCluster)
      throws IOException {
    hosts.start(node("one", 1, atOne));
    hosts.start(node("two", 2, atTwo).cluster(theirCluster));
    balanceOver(1, 2, 2, 2, 2);
    Messenger client = hosts.start(Messenger.builder("client").dispatcher(atHub));
    Connection connection = linked(client.connect(BALANCER));
    hosts.faultsOf(client).breakAll();
    connection.send(Rig.message(1, 10));
    hosts.runUntil(() -> atOne.types().contains(1));
    assertThat(atHub.events).containsExactly("connected", "interrupted", "resumed");
    assertThat(log.text())
        .contains("another node, 'two', has answered")
        .doesNotContain("has restarted");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anAddressThatHasANewOwnerIsFollowedOnceTheOldOneCannotBeFound(boolean saidFarewell)
      throws IOException {
    Messenger one = hosts.start(node("one", 1, atOne));
    Connection connection =
        linked(hosts.start(Messenger.builder("client").dispatcher(atHub)).connect(one.address()));
    (saidFarewell ? (Consumer<Messenger>) hosts::stop : (Consumer<Messenger>) hosts::kill)
        .accept(one);
    connection.send(Rig.message(1, 10));
    hosts.start(node("two", 1, atTwo));
    Duration search = saidFarewell ? Duration.ZERO : HANDSHAKE_TIMEOUT;
    assertThat(hosts.runUntil(() -> peerOf(connection).equals("two")))
        .isBetween(search, search.plus(LONGEST_BACKOFF.multipliedBy(2)));
    assertThat(atHub.events)
        .containsExactly("connected", "interrupted", "remote reset", "connected");
    assertThat(atHub.undelivered).containsOnlyKeys(1);
    assertThat(log.text())
        .contains("Gave up the session with 'one'")
        .doesNotContain("has restarted");
  }

  @Test
  void aNameThatHasMovedIsFollowedAndItsOldAddressGetsNothing() throws IOException {
    hosts.names.put("one.test", List.of("198.51.100.1"));
    Messenger one = hosts.start(node("one", 1, atOne));
    Connection connection =
        linked(
            hosts.start(Messenger.builder("client").dispatcher(atHub)).connect("tcp://one.test:1"));
    hosts.stop(one);
    hosts.start(node("two", 1, atTwo));
    hosts.start(node("one", 3, atOne));
    for (long second = 1; second < SimulatedHosts.CACHE.toSeconds(); second++) {
      connection.send(Rig.message((int) second, 10));
      hosts.runFor(A_WHILE);
    }
    hosts.names.put("one.test", List.of("198.51.100.3"));
    assertThat(peerOf(linked(connection))).isEqualTo("one");
    assertThat(atTwo.events).isEmpty();
  }

  @Test
  void aNameThatStaysWithAnotherNodeMeansThatNode() throws IOException {
    hosts.names.put("leader.test", List.of("198.51.100.1"));
    Messenger one = hosts.start(node("one", 1, atOne));
    hosts.start(node("two", 2, atTwo));
    Connection connection =
        linked(hosts.start(Messenger.builder("client")).connect("tcp://leader.test:1"));
    hosts.names.put("leader.test", List.of("198.51.100.2"));
    hosts.stop(one);
    assertThat(hosts.runUntil(() -> peerOf(connection).equals("two")))
        .isLessThan(SimulatedHosts.CACHE.plus(LONGEST_BACKOFF.multipliedBy(2)));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aNameThatIsCorrectedLateLeadsBackToItsOwnNode(boolean asPeers) throws IOException {
    hosts.names.put("one.test", List.of("198.51.100.1"));
    Policy policy = asPeers ? Policy.persistentPeer() : Policy.losslessClient();
    Messenger one = hosts.start(peer("one", 1, atOne));
    Messenger hub = hosts.start(node("hub", 9, atHub).policy(policy));
    Connection toOne = linked(hub.connect("tcp://one.test:1"));
    hosts.kill(one);
    Connection toTwo = linked(hub.connect(hosts.start(peer("two", 1, atTwo)).address()));
    hosts.runFor(SimulatedHosts.CACHE.multipliedBy(2));
    assertThat(peerOf(toOne)).isEqualTo(asPeers ? "one" : "two");

    hosts.start(peer("one", 3, atOne));
    hosts.names.put("one.test", List.of("198.51.100.3"));
    assertThat(hosts.runUntil(() -> toOne.transport().isPresent() && peerOf(toOne).equals("one")))
        .isLessThan(SimulatedHosts.CACHE.plus(LONGEST_BACKOFF));
    assertThat(toTwo.reconnects()).isZero();
  }

  @Test
  void aPeerThatTakesOverAHostNameIsFollowedInTheEndThoughItDialledFirst() throws IOException {
    hosts.names.put("host.test", List.of("198.51.100.1"));
    Messenger one = hosts.start(peer("one", 1, atOne));
    Messenger hub = hosts.start(node("hub", 9, atHub).policy(Policy.persistentPeer()));
    Connection connection = linked(hub.connect("tcp://host.test:1"));
    hosts.stop(one);
    linked(hosts.start(peer("two", 1, atTwo)).connect(hub.address()));
    assertThat(peerOf(linked(connection))).isEqualTo("two");
    assertThat(connection).hasToString("'two' at tcp://host.test:1");
  }

  @Test
  void aBalancerThatOffersAPeerItselfIsAskedAgain() throws IOException {
    hosts.start(peer("one", 1, atOne));
    balanceOver(9, 9, 1);
    assertThat(peerOf(linked(hosts.start(peer("hub", 9, atHub)).connect(BALANCER))))
        .isEqualTo("one");
    assertThat(atHub.events).containsExactly("connected");
  }

  @Test
  void lanesFollowABalancerAtOnceWhenTheirNodeHasShutDown() throws IOException {
    Messenger one = hosts.start(node("one", 1, atOne));
    Messenger two = hosts.start(node("two", 2, atTwo));
    Messenger three = hosts.start(node("three", 3, atTwo));
    balanceOver(1);
    Connection connection =
        linked(
            hosts
                .start(Messenger.builder("client"))
                .connect(BALANCER, Policy.losslessClient().withLanes(4)));
    balanceOver(2, 3);
    hosts.stop(one);
    assertThat(
            hosts.runUntil(() -> two.connections().size() == 4 || three.connections().size() == 4))
        .isLessThan(LONGEST_BACKOFF);
    assertThat(peerOf(linked(connection))).isNotEqualTo("one");
  }

  @Test
  void aLaneThatHasHadNoPeerDoesNotCostAnotherItsSession() throws IOException {
    Messenger one = hosts.start(node("one", 1, atOne));
    Messenger two = hosts.start(node("two", 2, atTwo));
    Messenger client = hosts.start(Messenger.builder("client").dispatcher(atHub));
    int nobody = 3;
    balanceOver(1, nobody, nobody, nobody, nobody, nobody, nobody, nobody);
    Connection connection = client.connect(BALANCER, Policy.losslessClient().withLanes(2));
    hosts.runUntil(() -> connection.lanes().stream().anyMatch(each -> each.peer().isPresent()));
    assertThat(one.connections()).hasSize(1);

    balanceOver(2);
    hosts.faultsOf(client).breakAll();
    hosts.runFor(HANDSHAKE_TIMEOUT.dividedBy(2));
    assertThat(two.connections()).isEmpty();
    balanceOver(1);
    assertThat(linked(connection).lanes()).allMatch(each -> peerOf(each).equals("one"));
    assertThat(atHub.events).contains("resumed");
  }

  @Test
  void aNameWithSeveralNodesLeadsToTheSessionsOwnAtOnce() throws IOException {
    hosts.names.put("all.test", List.of("198.51.100.1", "198.51.100.2"));
    hosts.start(node("one", 1, atOne));
    hosts.start(node("two", 2, atTwo));
    Messenger client = hosts.start(Messenger.builder("client"));
    Connection connection = linked(client.connect("tcp://all.test:1"));
    hosts.names.put("all.test", hosts.names.get("all.test").reversed());
    hosts.faultsOf(client).breakAll();
    assertThat(hosts.runUntil(() -> connection.reconnects() == 1))
        .isLessThan(Duration.ofMillis(50));
    assertThat(peerOf(connection)).isEqualTo("one");
  }

  @ParameterizedTest
  @CsvSource({"one, two, true", "same, same, true", "one, two, false"})
  void allLanesReachOneNodeBehindABalancer(String first, String second, boolean lossless)
      throws IOException {
    Messenger one = hosts.start(node(first, 1, atOne));
    Messenger two = hosts.start(node(second, 2, atTwo));
    balanceOver(1, 2);
    Policy policy = lossless ? Policy.losslessClient() : Policy.lossyClient();
    linked(
        hosts
            .start(Messenger.builder("client").dispatcher(atHub))
            .connect(BALANCER, policy.withLanes(4)));
    assertThat(List.of(one.connections().size(), two.connections().size()))
        .containsExactlyInAnyOrder(0, 4);
    assertThat(atHub.events).containsOnly("connected");
  }

  @ParameterizedTest
  @ValueSource(strings = {"typed first", "untyped first", "at once"})
  void diallingWithOrWithoutTheTypeGivesOneSession(String order) throws IOException {
    Policy policy = Policy.losslessPeer().withWindow(1 << 20);
    Messenger one = hosts.start(node("one", 1, atOne).type("osd").policy("osd", policy));
    Messenger hub = hosts.start(node("hub", 9, atHub).type("osd").policy("osd", policy));
    boolean typedFirst = order.equals("typed first");
    Connection first = typedFirst ? hub.connect(one.address(), "osd") : hub.connect(one.address());
    hosts.runUntil(() -> order.equals("at once") || first.peer().isPresent());
    Connection second = typedFirst ? hub.connect(one.address()) : hub.connect(one.address(), "osd");
    List.of(first, second).forEach(this::linked);
    linked(one.connect(hub.address()));
    Rig.range(100).forEach(type -> (type % 2 == 0 ? first : second).send(Rig.message(type, 10)));
    hosts.runUntil(() -> atOne.count.get() == 100);
    assertThat(atOne.types()).isEqualTo(Rig.range(100));
    assertThat(List.of(one, hub)).allMatch(each -> each.connections().size() == 1);
    assertThat(Internals.windowOf(hub.connections().getFirst())).isEqualTo(1 << 20);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2})
  void diallingAgainKeepsTheLanesThatWereMadeBeforeTheTypeWasKnown(int general) throws IOException {
    Policy typed = Policy.losslessPeer().withLanes(3);
    Messenger one = hosts.start(node("one", 1, atOne).type("osd").policy("osd", typed));
    Messenger hub =
        hosts.start(
            node("hub", 9, atHub)
                .type("osd")
                .policy("osd", typed)
                .configure(Map.of("lanes", general)));
    Connection first = linked(hub.connect(one.address()));
    assertThat(hub.connect(one.address())).isSameAs(first);
    assertThat(first.lanes()).hasSize(general);
    assertThat(hub.connect(one.address(), "osd")).isSameAs(first);
  }

  @Test
  void aTypeThatTheHandshakeShowsCanAlsoMakeTheConnectionLossy() throws IOException {
    Messenger cache =
        hosts.start(node("cache", 1, atOne).type("cache").policy(Policy.statelessServer()));
    Messenger hub = hosts.start(peer("hub", 9, atHub).policy("cache", Policy.lossyClient()));
    linked(hub.connect(cache.address()));
    hosts.faultsOf(hub).breakAll();
    hosts.runUntil(() -> atHub.events.contains("closed"));
    assertThat(atHub.events).containsExactly("connected", "reset", "closed");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void callsPromptDialsAtABoundedRate(boolean saidFarewell) throws IOException {
    Messenger one = hosts.start(node("one", 1, atOne));
    Connection connection = linked(hosts.start(Messenger.builder("client")).connect(one.address()));
    (saidFarewell ? (Consumer<Messenger>) hosts::stop : (Consumer<Messenger>) hosts::kill)
        .accept(one);
    hosts.runFor(HANDSHAKE_TIMEOUT);
    hosts.dials.clear();
    for (int call = 0; call < 200; call++) {
      var _ = connection.request(new Envelope(1), Duration.ofMillis(5));
      hosts.runFor(Duration.ofMillis(5));
    }
    assertThat(hosts.dials).as("the dials of one second").hasSizeBetween(8, 11);

    int dials = hosts.dials.size();
    hosts.runUntil(
        () -> hosts.dials.size() == dials + 2); // It is now at the start of a long backoff.
    hosts.start(node("one", 1, atOne));
    var _ = connection.request(new Envelope(1), A_WHILE);
    assertThat(hosts.runUntil(() -> connection.transport().isPresent()))
        .isLessThan(Duration.ofMillis(150));
  }

  @Test
  void aCrowdOfDialsTakesTurnsAndDropsNoHandshake() throws IOException {
    Messenger one = hosts.start(node("one", 1, atOne).maxHandshakes(64));
    Messenger client = hosts.start(Messenger.builder("client").maxHandshakes(1024));
    Stream.generate(() -> client.connect(one.address())).limit(1000).toList().forEach(this::linked);
    assertThat(Rig.count(one, Counter.HANDSHAKES_DROPPED)).isZero();
    assertThat(hosts.dials).hasSize(1000);
  }

  @ParameterizedTest
  @CsvSource({"64, 50", "16, 3000"})
  void dialsToNodesThatNeverAnswerHardlyHoldUpOthers(int turns, int millis) throws IOException {
    Messenger client = hosts.start(Messenger.builder("client").maxHandshakes(turns));
    for (int host = 1; host <= 20; host++) {
      Messenger frozen = hosts.start(node("frozen", host, atTwo));
      hosts.faultsOf(frozen).silence(true);
      Rig.range(10).forEach(_ -> client.connect(frozen.address()));
    }
    hosts.runFor(A_WHILE.dividedBy(2));
    assertThat(hosts.dials).hasSizeBetween(16, turns);
    Connection live = client.connect(hosts.start(node("one", 21, atOne)).address());
    assertThat(hosts.runUntil(() -> live.transport().isPresent()))
        .isLessThan(Duration.ofMillis(millis));
  }
}
