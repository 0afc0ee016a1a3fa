package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Priorities, executors, throttles and requests. */
@OnEveryFabric
class DispatchTest extends Rig {
  private final Recorder atServer = new Recorder();
  private final Recorder atClient = new Recorder();

  DispatchTest(Fabric fabric) {
    super(fabric);
  }

  @Test
  void anUrgentMessagePassesQueuedOnesAndLowOnesAreNotStarved() throws Exception {
    Connection connection = client(atClient).connect(server(atServer).address());
    // Each priority has its own window, which starts small. A circuit that is waiting for its
    // window
    // is passed by any other, so these grow first.
    for (Priority priority : Priority.values()) {
      connection.send(message(0, 3 * MIB).priority(priority));
    }
    atServer.awaitTypes(3);
    await("the acknowledgements", () -> !connection.messenger().dump().contains("wait"));
    atServer.received.clear();
    try (AutoCloseable _ = holdWorker(connection)) {
      for (int i = 0; i < 200; i++) {
        connection.send(message(i, 10_000).priority(Priority.LOW));
        connection.send(message(i, 10_000));
        connection.send(message(i, 10_000).priority(Priority.URGENT));
      }
    }
    atServer.awaitTypes(603);
    List<Priority> order = atServer.received.stream().map(Recorder.Received::priority).toList();
    assertThat(order.getFirst()).isEqualTo(Priority.URGENT);
    assertThat(order.indexOf(Priority.LOW)).isLessThan(50);
    assertThat(order.lastIndexOf(Priority.URGENT)).isLessThan(order.lastIndexOf(Priority.NORMAL));
    assertThat(order.getLast()).isEqualTo(Priority.LOW);
    for (Priority priority : Priority.values()) {
      assertThat(
              atServer.received.stream()
                  .filter(each -> each.priority() == priority)
                  .map(Recorder.Received::type))
          .containsExactlyElementsOf(range(200));
    }
  }

  @Test
  void anUrgentMessagePassesBetweenTheFragmentsOfALargeOne() throws Exception {
    Faults faults = new Faults(1);
    Messenger server = start(builder("server", atServer, faults).bind(anyPort()));
    Connection connection = client(atClient).connect(server.address()).awaitConnected(PATIENCE);
    faults.breakAfter(MIB).refuse(true); // Holds the large message still, a quarter of the way.
    send(connection, 0, 4 * MIB);
    atClient.awaitEvent("interrupted");
    connection.send(message(1, 10).priority(Priority.URGENT));
    connection.schedule(() -> faults.refuse(false), Duration.ZERO).get();
    assertThat(atServer.awaitTypes(2)).containsExactly(1, 0);
  }

  @Test
  void aBlockingHandlerKeepsItsOrderAndHoldsUpNoOtherConnection() throws Exception {
    CompletableFuture<Void> gate = new CompletableFuture<>();
    Recorder blocking =
        new Recorder() {
          @Override
          void handle(Connection connection, Message message) {
            if (!Thread.currentThread().isVirtual()) {
              faults.add("not on a virtual thread");
            }
            if (message.type() == 0) {
              gate.join();
            }
          }
        };
    Messenger server =
        start(builder("server", blocking).dispatchOnVirtualThreads().bind(anyPort()));
    Messenger client = client(atClient);
    Connection slow = client.connect(server.address());
    sendAll(slow, 0, 499, 100);
    assertThat(fateOf(slow, 499, 30_000)).isEqualTo(Fate.ACKNOWLEDGED);
    blocking.awaitTypes(1);
    CompletableFuture<Fate> urgent = new CompletableFuture<>();
    slow.send(message(-2, 10).priority(Priority.URGENT), urgent::complete);
    urgent.get();
    send(client.connect(server.address()), -1, 10);
    assertThat(blocking.awaitTypes(2)).containsExactly(0, -1);
    gate.complete(null);
    List<Integer> types = blocking.awaitTypes(502);
    assertThat(types.get(2)).as("the urgent one passes in the executor's queue too").isEqualTo(-2);
    assertThat(types.stream().filter(type -> type >= 0)).containsExactlyElementsOf(range(500));
  }

  @ParameterizedTest
  @CsvSource({"client, 1000000, 5", "client, 5000, 1000", ", 1000000, 5", ", 5000, 1000"})
  void aThrottleLimitsWhatTheApplicationHasAcrossPeers(String type, long bytes, int messages)
      throws Exception {
    atServer.keeping = true;
    MessengerBuilder builder = builder("server", atServer).workers(2).bind(anyPort());
    Messenger server =
        start(
            type == null
                ? builder.throttle(bytes, messages)
                : builder.throttle(type, bytes, messages));
    Messenger client = client(atClient);
    for (int peer = 0; peer < 3; peer++) {
      Connection connection = client.connect(server.address());
      sendAll(connection, 0, 9, 1000);
      assertThat(fateOf(connection, 9, 1000)).isEqualTo(Fate.ACKNOWLEDGED);
    }
    assertThat(atServer.count).hasValue(5);
    for (int released = 1; released <= 25; released++) {
      atServer.kept.take().close();
      assertThat(atServer.awaitTypes(5 + released)).hasSize(5 + released);
    }
    client.connect(server.address()).send(message(-1, 10).priority(Priority.URGENT));
    assertThat(atServer.awaitTypes(31).getLast()).isEqualTo(-1);
  }

  @Test
  void aThrottlePushesBackOnTheSenderAndOnlyForItsType() throws Exception {
    atServer.keeping = true;
    Messenger server =
        start(
            builder("server", atServer)
                .policy(Policy.statefulServer().withWindow(256 * KIB))
                .throttle("client", MIB, 1)
                .bind(anyPort()));
    Connection throttled =
        client(atClient)
            .connect(server.address(), Policy.losslessClient().withQueueLimit(128 * KIB));
    sendAll(throttled, 0, 20, 10_000);
    int sent = 20;
    while (throttled.sendBlocking(message(sent, 10_000), Duration.ofMillis(200))
        == SendResult.ACCEPTED) {
      // The one message that the application has is in neither the window nor the queue.
      assertThat((++sent - 1) * 10_000).isLessThan(256 * KIB + 128 * KIB + 10_000);
    }
    send(start(builder("osd", atClient).type("osd")).connect(server.address()), -1, 10);
    assertThat(atServer.awaitTypes(2)).containsExactly(0, -1);
    atServer.keeping = false;
    atServer.releaseKept();
    atServer.awaitTypes(sent + 1);
  }

  @Test
  void repliesFindTheirRequestsAcrossResumes() throws Exception {
    Faults faults = new Faults(1);
    Connection connection =
        start(builder("client", atClient, faults)).connect(server(Recorder.echoing()).address());
    for (int round = 0; round < 5; round++) {
      List<CompletableFuture<RetainedMessage>> replies =
          range(40).stream()
              .map(type -> connection.request(message(type, type * 1000), PATIENCE))
              .toList();
      faults.breakAfter(round * 1000L);
      for (int type : range(40)) {
        try (RetainedMessage reply = replies.get(type).get()) {
          assertThat(List.of(reply.type(), reply.data().length()))
              .containsExactly(type, type * 1000);
          assertThat(isIntact(reply)).isTrue();
        }
      }
    }
    assertThat(faults.breaks()).isPositive();
    await("the requests to be forgotten", () -> Internals.pendingRequests(connection) == 0);
  }

  @Test
  void aHandlersErrorIsCarriedBackAsInertText() throws Exception {
    Messenger server =
        server(
            (_, message) -> {
              if (message.type() == 0) {
                throw new IllegalArgumentException("bad offset");
              }
              message.fail("disk\nfull");
            });
    Connection connection = client(atClient).connect(server.address());
    assertThatThrownBy(connection.request(message(0, 0), PATIENCE)::get)
        .hasCauseInstanceOf(RequestFailedException.class)
        .hasMessageContaining("'server' at")
        .hasMessageContaining("IllegalArgumentException: bad offset");
    assertThatThrownBy(connection.request(message(1, 0), PATIENCE)::get)
        .hasMessageEndingWith("disk\\u000afull");
  }

  @Test
  void aLateReplyIsDroppedAfterATimeOutOrACancel() throws Exception {
    atServer.keeping = true;
    Connection connection =
        client(atClient).connect(server(atServer).address()).awaitConnected(PATIENCE);
    Future<RetainedMessage> timedOut =
        connection.request(
            message(0, 0), Duration.ofMillis(fabric == Fabric.SOFT_ROCE ? 3000 : 500));
    Future<RetainedMessage> cancelled = connection.request(message(1, 0), PATIENCE);
    Future<RetainedMessage> wanted = connection.request(message(2, 0), PATIENCE);
    atServer.awaitTypes(3);
    cancelled.cancel(false);
    assertThatThrownBy(timedOut::get)
        .hasCauseInstanceOf(TimeoutException.class)
        .hasMessageContaining("'server' at");
    atServer.kept.forEach(request -> request.reply(message(request.type(), 3 * MIB)));
    try (RetainedMessage reply = wanted.get()) {
      assertThat(reply.type()).isEqualTo(2);
    }
    assertThat(atClient.types()).isEmpty();
  }

  @Test
  void aRequestCancelledBeforeItStartsIsNeverSent() throws Exception {
    Faults faults = new Faults(1).refuse(true);
    Connection connection =
        start(builder("client", atClient, faults)).connect(server(atServer).address());
    connection.request(message(0, 10), PATIENCE).cancel(false);
    send(connection, 1, 10);
    faults.refuse(false);
    assertThat(atServer.awaitTypes(1)).containsExactly(1);
  }

  @Test
  void aMessengerSendsToItselfWithNoSocket() throws Exception {
    Recorder echo =
        new Recorder() {
          @Override
          void handle(Connection connection, Message message) {
            if (message.isRequest()) {
              message.reply(new Envelope(0));
            }
          }
        };
    Messenger messenger = client(echo);
    sendAll(messenger.self(), 0, 10, 100_000);
    messenger.self().request(message(10, 10), PATIENCE).get().close();
    assertThat(echo.types()).isEqualTo(range(11));
    assertThat(messenger.self().transport()).contains("self");
  }
}
