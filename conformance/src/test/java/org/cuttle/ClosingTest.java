package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.lang.foreign.Arena;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@OnEveryFabric
class ClosingTest extends Rig {
  private final Recorder atServer = new Recorder();
  private final Recorder atClient = new Recorder();

  ClosingTest(Fabric fabric) {
    super(fabric);
  }

  @Test
  void aMessengerThatStopsListeningFreesItsPortAndKeepsItsConnections() throws Exception {
    Messenger server = server(atServer);
    Connection connection = client(atClient).connect(server.address()).awaitConnected(PATIENCE);
    Connection accepted = atServer.awaitAccepted();
    server.stopListening();
    assertThat(fateOf(connection, 0, 10)).isEqualTo(Fate.ACKNOWLEDGED);
    assertThat(accepted.lastLink().orElseThrow().transport()).isEqualTo(server.address().scheme());
    accepted.close();
    atClient.awaitEvent("closed");
    assertThat(connection.lastLink().orElseThrow().remoteAddress().getPort())
        .isEqualTo(server.address().port());
    Messenger next = start(builder("next", new Recorder()).bind(server.address()));
    assertThat(client(new Recorder()).connect(next.address()).awaitConnected(PATIENCE).peer())
        .map(Peer::name)
        .hasValue("next");
  }

  @Test
  void closingDeliversWhatWasAccepted() throws Exception {
    Messenger client = start(builder("client", atClient).closeTimeout(PATIENCE));
    sendAll(client.connect(server(atServer).address()), 0, 200, 10_000);
    client.close();
    assertThat(atServer.types()).isEqualTo(range(200));
    assertThat(atClient.events).containsExactly("connected", "closed");
    atServer.awaitEvent("closed");
    assertThat(atServer.events).containsExactly("accepted", "closed");
    assertThatThrownBy(() -> client.connect(anyPort().toString().replace(":0", ":1")))
        .hasMessageContaining("is closed");
  }

  @Test
  void closingDoesNotWaitForARequestThatWasCancelledBeforeItLeft() throws Exception {
    Faults faults = new Faults(1).refuse(true);
    Messenger client =
        start(builder("client", atClient, faults).closeTimeout(PATIENCE.multipliedBy(2)));
    Connection connection = client.connect(server(atServer).address());
    assertThat(connection.request(message(0, 10), PATIENCE.multipliedBy(2)).cancel(false)).isTrue();
    connection.close();
    atClient.awaitEvent("closed");
  }

  @Test
  void closingGivesUpAtItsDeadlineAndReportsTheRest() throws Exception {
    atServer.keeping = true;
    Policy narrow = Policy.statefulServer().withWindow(256 * KIB);
    Messenger server =
        start(builder("server", atServer).policy(narrow).throttle(MIB, 1).bind(anyPort()));
    Messenger client = start(builder("client", atClient).closeTimeout(Duration.ofMillis(50)));
    Connection connection = client.connect(server.address());
    sendAll(connection, 0, 24, 10_000);
    assertThat(fateOf(connection, 24, 10_000)).isEqualTo(Fate.ACKNOWLEDGED);
    send(connection, 25, 100_000);
    send(connection, 26, 10);
    client.close();
    assertThat(atClient.undelivered).isEqualTo(Map.of(25, Fate.NEVER_SENT, 26, Fate.NEVER_SENT));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"sender closes", "sender marks down", "receiver closes", "receiver marks down"})
  void withTrafficInFlightEachMessageHasATrueFate(String how) throws Exception {
    Messenger server = server(atServer);
    Messenger client = client(atClient);
    Connection connection = client.connect(server.address(), Policy.lossyClient());
    Set<Integer> accepted = ConcurrentHashMap.newKeySet();
    Map<Integer, Fate> fates = new ConcurrentHashMap<>();
    AtomicInteger next = new AtomicInteger();
    List<CompletableFuture<Void>> senders = new ArrayList<>();
    for (int size : List.of(10, 3000, 40_000)) {
      senders.add(
          async(
              () -> {
                while (connection.isOpen() && next.get() < 1_000_000) {
                  int type = next.getAndIncrement();
                  if (Internals.sendWithin(
                          connection,
                          Duration.ofMillis(1),
                          () -> connection.send(message(type, size), fate -> fates.put(type, fate)))
                      == SendResult.ACCEPTED) {
                    accepted.add(type);
                  }
                }
              }));
    }
    atServer.awaitTypes(300);
    switch (how) {
      case "sender closes" -> client.close();
      case "sender marks down" -> client.markDownAll();
      case "receiver closes" -> server.close();
      default -> server.markDownAll();
    }
    senders.forEach(CompletableFuture::join);
    atClient.awaitEvent("closed");
    atServer.awaitEvent("closed");

    assertThat(fates.keySet()).isEqualTo(accepted);
    Set<Integer> arrived = new HashSet<>(atServer.types());
    assertThat(arrived).hasSize(atServer.count.get());
    assertThat(fates.entrySet())
        .noneMatch(each -> each.getValue() == Fate.ACKNOWLEDGED && !arrived.contains(each.getKey()))
        .noneMatch(each -> each.getValue() == Fate.NEVER_SENT && arrived.contains(each.getKey()));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aDispatcherMayThrowOrCloseWhatItLikes(boolean onExecutor) throws Exception {
    AtomicReference<Messenger> server = new AtomicReference<>();
    Recorder unruly =
        new Recorder() {
          @Override
          void handle(Connection connection, Message message) {
            switch (message.type()) {
              case 1 -> throw new AssertionError("a bug in the application");
              case 2 -> connection.close();
              case 3 -> connection.markDown();
              case 4 -> server.get().close();
              default -> connection.forward(message);
            }
          }
        };
    MessengerBuilder builder = builder("server", unruly).bind(anyPort());
    server.set(start(onExecutor ? builder.dispatchOnVirtualThreads() : builder));
    Messenger client = start(builder("client", atClient).policy(Policy.lossyClient()));
    Address address = server.get().address();
    Connection steady = client.connect(address);
    send(steady, 1, 10);
    send(client.connect(address), 2, 10);
    send(client.connect(address), 3, 10);
    atClient.awaitEvents("closed", 2);
    send(steady, 0, 10);
    assertThat(atClient.awaitTypes(1)).containsExactly(0);
    send(steady, 4, 10);
    atClient.awaitEvents("closed", 3);
    assertThat(atClient.events).doesNotContain("reset");
  }

  @Test
  @NoEngineFailures.Expected
  void lentMemoryThatIsFreedEndsOnlyItsConnection() throws Exception {
    Faults faults = new Faults(1).refuse(true);
    Messenger client = start(builder("client", atClient, faults));
    Address address = server(atServer).address();
    Connection careless = client.connect(address);
    CompletableFuture<Fate> fate = new CompletableFuture<>();
    try (Arena arena = Arena.ofShared()) {
      careless.lend(new Envelope(0).data(arena.allocate(100_000)), fate::complete);
    }
    faults.refuse(false);
    assertThat(fate.get()).isEqualTo(Fate.NEVER_SENT);
    assertThat(engineFailures.take()).isInstanceOf(IllegalStateException.class);
    send(client.connect(address), 1, 10);
    assertThat(atServer.awaitTypes(1)).containsExactly(1);
  }

  @Test
  void aMessageIsDeliveredEvenIfTheCloseComesBeforeTheDialHasStarted() throws Exception {
    Address address = server(atServer).address();
    Messenger client = start(builder("client", atClient).closeTimeout(PATIENCE));
    client
        .connect(address)
        .execute(
            () -> {
              client.connect(address).send(message(0, 10));
              client.close();
            });
    assertThat(atServer.awaitTypes(1)).containsExactly(0);
  }

  @Test
  void aClientThatShutsDownIsNotWaitedForByAPeerPolicy() throws Exception {
    Messenger server =
        start(builder("server", atServer).policy(Policy.losslessPeerWithReuse()).bind(anyPort()));
    Messenger client = client(atClient);
    client.connect(server.address(), Policy.lossyClient()).awaitConnected(PATIENCE);
    client.connect(server.address()).awaitConnected(PATIENCE);
    client.close();
    atServer.awaitEvents("closed", 2);
    assertThat(atServer.events).containsOnly("accepted", "closed");
  }

  @Test
  void aReceiverThatClosesUnderLoadStillAcknowledgesAllThatItTook() throws Exception {
    for (int round = 0; round < 10; round++) {
      Recorder sender = new Recorder();
      Recorder receiver = new Recorder();
      Messenger server = server(receiver);
      sendAll(client(sender).connect(server.address(), Policy.lossyClient()), 0, 500, 4000);
      receiver.awaitTypes(1);
      server.close();
      sender.awaitEvent("closed");
      assertThat(sender.events).containsExactly("connected", "closed");
      assertThat(sender.undelivered).hasSize(500 - receiver.count.get());
    }
  }
}
