package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Many healthy peers, some stalled ones, and far less memory than they all want. */
@OnEveryFabric
class MemoryLimitTest extends Rig {
  private static final int LIMIT = 8 * MIB;
  private static final int OBJECT = 300 * KIB;

  /** This many objects are more than the limit holds. */
  private static final int TOO_MANY = 30;

  private static final int PUT = 1;
  private static final int COPY = 2;

  private final Recorder atClient = new Recorder();

  MemoryLimitTest(Fabric fabric) {
    super(fabric);
  }

  private MessengerBuilder limited(String name, Dispatcher dispatcher) throws IOException {
    return builder(name, dispatcher).memoryLimit(LIMIT).bind(anyPort());
  }

  private static List<Connection> dial(Messenger client, Messenger server, int count) {
    return Stream.generate(() -> client.connect(server.address())).limit(count).toList();
  }

  private static void awaitShortage(Messenger messenger) {
    await("a sender to wait", () -> messenger.dump().contains("waits for room in memoryLimit"));
  }

  @Test
  void whatTheApplicationReservesCountsAndHoldsUpNoMessage() throws Exception {
    Messenger client = start(limited("client", atClient));
    Connection connection =
        client.connect(server(new Recorder()).address()).awaitConnected(PATIENCE);
    long reserved = 0;
    while (reserved <= LIMIT && connection.tryReserve(OBJECT)) {
      reserved += OBJECT;
    }
    assertThat(reserved).isBetween(LIMIT / 4L, (long) LIMIT);
    assertThat(count(client, Counter.MEMORY_IN_USE)).isGreaterThan(reserved - OBJECT);
    assertThat(fateOf(connection, 0, OBJECT)).isEqualTo(Fate.ACKNOWLEDGED);
    assertThatThrownBy(() -> connection.unreserve(2L * LIMIT)).hasMessageContaining("are reserved");
    connection.unreserve(reserved);
    await("word that there is room", () -> atClient.writable.get() > 0);
    assertThat(connection.tryReserve(OBJECT)).isTrue();
    connection.markDown();
    atClient.awaitEvent("closed");
    connection.unreserve(OBJECT);
  }

  /** Only its depth tells a copy from a client's write. */
  @Test
  void primariesThatHoldAllTheWritesTheyCanStillReplicateToEachOther() throws Exception {
    List<Recorder> handlers = List.of(primary(), primary());
    List<Messenger> nodes = new ArrayList<>();
    for (Recorder handler : handlers) {
      nodes.add(start(limited("node", handler).policy(Policy.losslessPeer())));
    }
    Messenger client = client(atClient);
    List<CompletableFuture<RetainedMessage>> puts = new ArrayList<>();
    for (Messenger node : nodes) {
      dial(client, node, TOO_MANY)
          .forEach(each -> puts.add(each.request(message(PUT, OBJECT), PATIENCE)));
      awaitShortage(node);
    }
    List<Connection> replicas =
        List.of(
            nodes.get(0).connect(nodes.get(1).address()),
            nodes.get(1).connect(nodes.get(0).address()));
    for (int i : range(2)) {
      var _ =
          async(
              () -> {
                for (int _ : range(TOO_MANY)) {
                  try (RetainedMessage put = handlers.get(i).kept.take()) {
                    replicas
                        .get(i)
                        .requestBlocking(message(COPY, OBJECT).onBehalfOf(put), PATIENCE)
                        .close();
                    put.reply(new Envelope(0));
                  }
                }
              });
    }
    puts.forEach(put -> put.join().close());
  }

  private static Recorder primary() {
    return new Recorder() {
      @Override
      void handle(Connection connection, Message request) {
        if (request.type() == PUT) {
          kept.add(request.retain());
        } else {
          request.reply(new Envelope(0));
        }
      }
    };
  }

  @Test
  void onePeerCannotTakeWhatAnotherOfItsTypeNeedsHoweverOftenItDials() throws Exception {
    Recorder atServer = Recorder.keeping();
    Messenger server = start(limited("server", atServer));
    Messenger greedy = client((_, _) -> {});
    for (Connection sender : dial(greedy, server, 10)) {
      sendAll(sender, 0, TOO_MANY / 10, OBJECT);
    }
    awaitShortage(server);
    assertThat(fateOf(client(new Recorder()).connect(server.address()), 20, OBJECT))
        .isEqualTo(Fate.ACKNOWLEDGED);
    greedy.markDownAll();
  }

  @Test
  @Tag("long")
  void healthySendersWaitTheirTurnAndALongWaitNamesTheHolder() throws Exception {
    Recorder atServer = Recorder.keeping();
    Duration silence = Duration.ofSeconds(fabric == Fabric.SOFT_ROCE ? 6 : 2);
    Messenger server = start(limited("server", atServer).workers(2).silenceTimeout(silence));
    List<Connection> senders = dial(client(atClient), server, TOO_MANY);
    try (Log log = new Log()) {
      for (Connection sender : senders) {
        send(sender, 0, OBJECT);
      }
      log.await("Senders have long been waiting for memory, and none has come back.");
      assertThat(log.text()).contains("KiB are for received messages, on account of 'client'");
    }
    assertThat(server.dump())
        .contains("waits for room in memoryLimit", "bytes of memoryLimit", "Of memoryLimit, ");

    for (int _ : range(senders.size())) {
      assertThat(count(server, Counter.MEMORY_IN_USE)).isLessThanOrEqualTo(LIMIT);
      atServer.kept.take().close();
    }
    assertThat(count(server, Counter.LINK_FAILURES)).isZero();
  }

  @Test
  void urgentMessagesAndRepliesHaveMemoryWhenOrdinaryMessagesHaveNone() throws Exception {
    Recorder atServer = Recorder.keeping();
    Messenger server = start(limited("server", atServer));
    Messenger client = client((_, request) -> request.reply(Envelope.of(request)));
    for (Connection sender : dial(client, server, 10)) {
      sendAll(sender, 0, TOO_MANY / 10, OBJECT);
    }
    awaitShortage(server);
    Connection back = atServer.awaitAccepted();
    back.requestBlocking(message(1, OBJECT), PATIENCE).close();
    CompletableFuture<Fate> urgent = new CompletableFuture<>();
    client
        .connections()
        .getFirst()
        .send(message(2, OBJECT).priority(Priority.URGENT), urgent::complete);
    assertThat(urgent.get()).isEqualTo(Fate.ACKNOWLEDGED);
    client.markDownAll();
  }

  /** The clients together leave less free than the reply needs. */
  @Test
  void theLargestReplyArrivesWhileEveryClientsWritesAreHeld() throws Exception {
    Recorder atServer = Recorder.keeping();
    Messenger server = start(limited("server", atServer));
    List<Messenger> clients = new ArrayList<>();
    while (count(server, Counter.MEMORY_IN_USE) <= LIMIT - LIMIT / 4) {
      clients.add(client((_, request) -> request.reply(message(0, LIMIT / 4))));
      Connection sender = clients.getLast().connect(server.address());
      assertThat(fateOf(sender, 0, OBJECT)).isEqualTo(Fate.ACKNOWLEDGED);
      sendAll(sender, 1, 24, OBJECT);
      await(
          "this client to wait too",
          () -> server.dump().split("waits for room in memoryLimit", -1).length > clients.size());
    }
    try (RetainedMessage reply =
        atServer.awaitAccepted().requestBlocking(new Envelope(1), PATIENCE)) {
      assertThat(reply.data().length()).isEqualTo(LIMIT / 4);
    }
    clients.forEach(Messenger::markDownAll);
  }

  @Test
  void tinyMessagesThatWaitForTheDispatcherTakeAboutTheirOwnSize() throws Exception {
    CountDownLatch go = new CountDownLatch(1);
    Recorder atServer =
        new Recorder() {
          @Override
          void handle(Connection connection, Message message) {
            await("the go-ahead", () -> go.getCount() == 0);
          }
        };
    Messenger server = start(limited("server", atServer).dispatchOnVirtualThreads());
    int count = 20_000;
    sendAll(client(atClient).connect(server.address()), 0, count, 8);
    await("all to arrive", () -> count(server, Counter.MESSAGES_RECEIVED) == count);
    Matcher held = Pattern.compile("take (\\d+) bytes of memoryLimit").matcher(server.dump());
    assertThat(held.find()).isTrue();
    assertThat(Integer.parseInt(held.group(1))).isBetween(count * 20, count * 24);
    go.countDown();
    assertThat(atServer.awaitTypes(count)).isEqualTo(range(count));
  }

  /** Their bytes would all fit one window. It is their handles that would not fit the limit. */
  @Test
  void anApplicationThatKeepsTinyMessagesIsGivenNoMoreThanTheLimitHolds() throws Exception {
    Recorder atServer = Recorder.keeping();
    Messenger server = start(limited("server", atServer));
    int count = 30_000;
    sendAll(client(atClient).connect(server.address()), 0, count, 8);
    await(
        "the limit",
        () -> server.dump().contains("Of memoryLimit") && server.dump().contains(" wait"));
    assertThat(atServer.count.get()).isLessThan(LIMIT / 400);
    await(
        "the rest",
        () -> {
          atServer.releaseKept();
          return atServer.count.get() == count;
        });
    assertThat(atServer.types()).isEqualTo(range(count));
  }

  @Test
  void windowsThatHaveGoneIdleAreTakenBackWithNoLinkLost() throws Exception {
    Recorder atServer = new Recorder();
    Messenger server = start(limited("server", atServer));
    Messenger client = client(atClient);
    for (Connection sender : dial(client, server, 8)) {
      assertThat(fateOf(sender, 0, 100 * KIB)).isEqualTo(Fate.ACKNOWLEDGED);
    }
    // The largest message that there can be needs nearly all that those windows leave.
    atServer.keeping = true;
    assertThat(fateOf(client.connect(server.address()), 1, LIMIT / 4)).isEqualTo(Fate.ACKNOWLEDGED);
    await(
        "the windows to come back",
        () -> count(server, Counter.MEMORY_IN_USE) < LIMIT / 4 + 200 * KIB);
    assertThat(count(server, Counter.LINK_FAILURES)).isZero();
  }

  @Test
  @Tag("long")
  void anIdlePeerKeepsItsLinkHoweverLongOthersWait() throws Exception {
    Recorder atServer = new Recorder();
    Duration silence = Duration.ofSeconds(fabric == Fabric.SOFT_ROCE ? 4 : 1);
    Messenger server = start(limited("server", atServer).silenceTimeout(silence));
    Connection idle = start(builder("idle", atClient).type("other")).connect(server.address());
    assertThat(fateOf(idle, 0, 10_000)).isEqualTo(Fate.ACKNOWLEDGED);
    atServer.keeping = true;
    Connection pushedBack =
        client(new Recorder())
            .connect(server.address(), Policy.losslessClient().withQueueLimit(128 * KIB));
    for (int type = 0;
        pushedBack.sendBlocking(message(type, OBJECT), silence.multipliedBy(2))
            == SendResult.ACCEPTED;
        type++) {
      assertThat(type).isLessThan(TOO_MANY);
    }
    assertThat(count(server, Counter.LINK_FAILURES)).isZero();
    pushedBack.markDown();
  }

  @Test
  void theUsualObjectWaitsForNoRoundTripOnABusyConnection() throws Exception {
    Recorder atServer = new Recorder();
    Messenger client = client(atClient);
    Connection connection = client.connect(server(atServer).address());
    assertThat(fateOf(connection, 0, 4 * MIB)).isEqualTo(Fate.ACKNOWLEDGED);
    try (AutoCloseable _ = holdWorker(atServer.awaitAccepted())) {
      for (int type : List.of(1, 2)) {
        assertThat(
                connection.send(
                    message(type, 4 * MIB - 1).data(payload(type, 4 * MIB)).front(new byte[200])))
            .isEqualTo(SendResult.ACCEPTED);
      }
      connection.schedule(() -> {}, Duration.ZERO).get();
      assertThat(client.dump()).contains("wait for").doesNotContain("the peer's credit");
    }
    atServer.awaitTypes(3);
  }

  @Test
  void peersThatAreAwayGetOnlySoMuchAndALiveOneGoesOn() throws Exception {
    Recorder atLive = new Recorder();
    Messenger live = server(atLive);
    Faults faults = new Faults(1);
    Messenger client = start(builder("client", atClient, faults).memoryLimit(LIMIT));
    Connection healthy = client.connect(live.address()).awaitConnected(PATIENCE);
    faults.refuse(true);
    List<Connection> away = dial(client, live, 20);
    atClient.awaitEvents("refused", away.size()); // Until then, they are not known to be away.
    for (Connection each : away) {
      for (int type = 0;
          each.send(message(away.indexOf(each) * 100 + type, 100 * KIB)) == SendResult.ACCEPTED;
          type++) {
        assertThat(type).isLessThan(100);
      }
    }
    assertThat(count(client, Counter.MEMORY_IN_USE)).isLessThanOrEqualTo(LIMIT / 2);
    sendAll(healthy, 0, 10, OBJECT);
    assertThat(atLive.awaitTypes(10)).isEqualTo(range(10));
    faults.refuse(false);
    send(away.getLast(), 10, OBJECT);
  }

  /**
   * The worker is held while each message is sent, so the message is queued before its dial can
   * fail.
   */
  @Test
  void deadPeersThatAreDialledInTurnLeaveRoomForALiveOne() throws Exception {
    Messenger live = server(Recorder.echoing());
    Faults faults = new Faults(1);
    Messenger client = start(builder("client", atClient, faults).workers(1).memoryLimit(LIMIT));
    Connection healthy = client.connect(live.address()).awaitConnected(PATIENCE);
    faults.refuse(true);
    for (int type : range(TOO_MANY)) {
      try (AutoCloseable _ = holdWorker(healthy)) {
        client.connect(live.address()).send(message(type, OBJECT));
      }
      atClient.awaitEvents("refused", type + 1);
    }
    assertThat(count(client, Counter.MEMORY_IN_USE)).isBetween(LIMIT / 3L, LIMIT / 2L);
    healthy.request(message(0, MIB), PATIENCE).get().close();
    client.markDownAll();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void clientsThatStopReadingTheirRepliesMakeWayForOthers(boolean onVirtualThreads)
      throws Exception {
    Dispatcher largest = (_, request) -> request.reply(message(0, LIMIT / 4));
    MessengerBuilder builder =
        limited("server", largest)
            .silenceTimeout(Duration.ofSeconds(fabric == Fabric.SOFT_ROCE ? 6 : 1));
    Messenger server = start(onVirtualThreads ? builder.dispatchOnVirtualThreads() : builder);
    Address roomy = server(largest).address();
    List<Connection> stalled = new ArrayList<>();
    for (int _ : range(6)) {
      Messenger client = start(builder("stalled", atClient).memoryLimit(LIMIT));
      // Three kept replies leave no room for a fourth, so that one stays in the server's queue.
      Connection filling = client.connect(roomy);
      for (int _ : range(3)) {
        atClient.kept.add(filling.requestBlocking(new Envelope(0), PATIENCE));
      }
      stalled.add(client.connect(server.address(), Policy.lossyClient()).awaitConnected(PATIENCE));
    }
    Messenger newcomer = client(new Recorder());
    List<CompletableFuture<RetainedMessage>> unread = new ArrayList<>();
    for (Connection each : stalled) {
      unread.add(each.request(new Envelope(0), PATIENCE));
      await("the reply to stick", () -> each.messenger().dump().contains("wait for memory here"));
    }
    assertThat(count(server, Counter.MEMORY_IN_USE))
        .as("the limit, and one message with its queue's slack")
        .isLessThanOrEqualTo(LIMIT + LIMIT / 4 + LIMIT / 16);

    newcomer.connect(server.address()).requestBlocking(new Envelope(0), PATIENCE).close();
    // The limit cannot hold all their replies, so one that holds nothing waits for the others.
    await("an eviction", () -> count(server, Counter.SESSIONS_DROPPED) > 0);
    await(
        "the evicted to be told",
        () ->
            unread.stream().filter(CompletableFuture::isCompletedExceptionally).count()
                == count(server, Counter.SESSIONS_DROPPED));
    unread.forEach(reply -> reply.cancel(false));
  }
}
