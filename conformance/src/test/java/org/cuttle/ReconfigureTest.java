package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.cuttle.CallTest.failureOf;

import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.metrics.Counter;
import org.junit.jupiter.api.Test;

@OnEveryFabric
class ReconfigureTest extends Rig {
  private final Recorder atServer = Recorder.keeping();
  private final Recorder atClient = new Recorder();

  ReconfigureTest(Fabric fabric) {
    super(fabric);
  }

  @Test
  void aThrottleCanBeAddedRaisedAndRemovedOnAnOpenConnection() throws Exception {
    Messenger server = server(atServer);
    Connection connection = client(atClient).connect(server.address());
    sendAll(connection, 0, 2, 10);
    atServer.awaitTypes(2);
    atServer.releaseKept();

    server.reconfigure(Map.of("throttleMessages.client", 3));
    sendAll(connection, 2, 20, 10);
    await("15 to wait", () -> server.dump().contains("15 received messages wait for a throttle"));
    server.reconfigure(Map.of("throttleMessages.client", 8));
    await("10 to wait", () -> server.dump().contains("10 received messages wait for a throttle"));
    server.reconfigure(Map.of("throttleMessages", 2, "throttleMessages.client", "none"));
    await(
        "the general throttle",
        () -> server.dump().contains("received messages wait for a throttle"));
    server.reconfigure(Map.of("throttleMessages", "none"));
    assertThat(atServer.awaitTypes(20)).isEqualTo(range(20));
  }

  @Test
  void theLimitsOfSendersHoldAsSoonAsItReturnsAndRaisingThemAnnouncesRoom() throws Exception {
    Messenger server = server(atServer);
    Messenger client = client(atClient);
    Connection connection = client.connect(server.address()).awaitConnected(PATIENCE);
    Connection chosen =
        client
            .connect(server.address(), Policy.losslessClient().withQueueLimit(MIB))
            .awaitConnected(PATIENCE);
    try (var _ = holdWorker(atServer.awaitAccepted())) {
      sendAll(connection, 0, 4, 100 * KIB);
      sendAll(chosen, 0, 4, 100 * KIB);
      client.reconfigure(Map.of("queueLimit", "128 KiB", "maxPendingRequests", 1));
      assertThat(connection.send(message(4, 10))).isEqualTo(SendResult.BACK_PRESSURED);
      assertThat(chosen.request(message(4, 10), PATIENCE)).isNotDone();
      assertThat(failureOf(chosen.request(message(5, 10), PATIENCE)))
          .hasMessageContaining("maxPendingRequests");

      client.reconfigure(Map.of("queueLimit", "8 MiB", "maxPendingRequests", 2));
      await("room on both", () -> atClient.writable.get() >= 2);
      assertThat(connection.send(message(4, 10))).isEqualTo(SendResult.ACCEPTED);
    }
    atServer.awaitTypes(10);
    atServer.releaseKept();
  }

  @Test
  void aMessageThatWaitsForTheWindowStillComesWhenTheWindowShrinksBelowIt() throws Exception {
    Messenger server =
        start(builder("server", atServer).throttle(Long.MAX_VALUE, 1).bind(anyPort()));
    Connection connection = client(atClient).connect(server.address());
    sendAll(connection, 0, 7, MIB - KIB);
    await(
        "the window to fill",
        () -> server.dump().matches("(?s).* [345] received messages wait for a throttle.*"));
    server.reconfigure(Map.of("window", "256 KiB"));
    assertThat(Internals.windowOf(atServer.awaitAccepted())).isEqualTo(256 * KIB);
    await(
        "all the messages",
        () -> {
          atServer.releaseKept();
          return atServer.count.get() == 7;
        });
    assertThat(atServer.types()).isEqualTo(range(7));
  }

  @Test
  void holdersDrainDownToALowerMemoryLimitAndTheirOwnCallsStillFinish() throws Exception {
    Messenger server =
        start(
            builder("server", atServer).memoryLimit(64 * MIB).maxMessageSize(MIB).bind(anyPort()));
    Connection replica =
        server.connect(start(builder("replica", Recorder.echoing()).bind(anyPort())).address());
    Connection connection = client(atClient).connect(server.address());
    sendAll(connection, 0, 60, 256 * KIB);
    atServer.awaitTypes(60);

    server.reconfigure(Map.of("memoryLimit", "8 MiB"));
    assertThat(count(server, Counter.MEMORY_LIMIT)).isEqualTo(8 * MIB);
    assertThat(count(server, Counter.MEMORY_IN_USE)).isGreaterThan(15 * MIB);
    CompletableFuture<Void> more = async(() -> sendAll(connection, 60, 120, 256 * KIB));
    await("the sender to wait", () -> server.dump().contains("waits for room in memoryLimit"));

    // Each message is let go only once it has been copied, and that takes memory too.
    for (int i = 0; i < 120; i++) {
      try (RetainedMessage held = atServer.kept.take()) {
        replica.requestBlocking(message(held.type(), 256 * KIB).onBehalfOf(held), PATIENCE).close();
      }
      if (i >= 90) {
        assertThat(count(server, Counter.MEMORY_IN_USE)).isLessThanOrEqualTo(8 * MIB);
      }
    }
    more.get();
    assertThat(atServer.types()).isEqualTo(range(120));
  }

  @Test
  void aHigherMemoryLimitServesThoseWhoWait() throws Exception {
    Messenger server = start(builder("server", atServer).memoryLimit(4 * MIB).bind(anyPort()));
    sendAll(client(atClient).connect(server.address()), 0, 24, 256 * KIB);
    await("the sender to wait", () -> server.dump().contains("waits for room in memoryLimit"));
    server.reconfigure(Map.of("memoryLimit", "64 MiB"));
    assertThat(atServer.awaitTypes(24)).isEqualTo(range(24));
  }

  @Test
  void concurrentHandlersComeFromTheSettingsAndTheirNumberCanChange() throws Exception {
    AtomicInteger entered = new AtomicInteger();
    Semaphore leave = new Semaphore(0);
    Dispatcher blocks =
        (_, request) -> {
          entered.incrementAndGet();
          leave.acquireUninterruptibly();
          request.reply(new Envelope(0));
        };
    Messenger server =
        start(builder("server", blocks).configure(Map.of("concurrentHandlers", 2)).bind(anyPort()));
    Connection connection = client(atClient).connect(server.address());
    List<CompletableFuture<RetainedMessage>> replies =
        range(10).stream().map(type -> connection.request(message(type, 10), PATIENCE)).toList();
    await(
        "8 to wait",
        () -> server.dump().contains("8 received messages wait for one of 2 handlers"));
    server.reconfigure(Map.of("concurrentHandlers", 5));
    await("5 handlers", () -> entered.get() == 5);
    server.reconfigure(Map.of("concurrentHandlers", 1));
    await("the lower number", () -> server.dump().contains("one of 1 handlers"));
    leave.release(5);
    await(
        "one more handler",
        () ->
            entered.get() == 6
                && server.dump().contains("4 received messages wait for one of 1 handlers"));
    leave.release(5);
    for (CompletableFuture<RetainedMessage> reply : replies) {
      reply.get().close();
    }
  }

  @Test
  void aLowerMaxConnectionsKeepsThoseThatAreOpen() throws Exception {
    Messenger server = server(Recorder.echoing());
    Messenger client = client(atClient);
    List<Connection> open =
        List.of(client.connect(server.address()), client.connect(server.address()));
    for (Connection each : open) {
      SecretTest.call(each);
    }
    server.reconfigure(Map.of("maxConnections", 1));
    SecretTest.assertRefused(
        client.connect(server.address(), Policy.lossyClient()), "maxConnections is reached, at 1");
    for (Connection each : open) {
      SecretTest.call(each);
    }
  }
}
