package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeoutException;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Test;

/** One thread, connection or callback must not take what others need. */
@OnEveryFabric
class FairnessTest extends Rig {
  private final Recorder atServer = new Recorder();

  FairnessTest(Fabric fabric) {
    super(fabric);
  }

  @Test
  void aFloodThatWaitsForTheWorkerRefusesNothingOfOthers() throws Exception {
    Recorder atNode = Recorder.keeping();
    Messenger node = client(atNode);
    Address address = server(atServer).address();
    Connection quiet = node.connect(address).awaitConnected(PATIENCE);
    CompletableFuture<RetainedMessage> reply =
        atServer.awaitAccepted().request(message(0, 0), PATIENCE);
    Connection flooded = node.connect(address).awaitConnected(PATIENCE);
    atNode.awaitTypes(1);
    CompletableFuture<Long> sentBeforeTheTask = new CompletableFuture<>();
    int flood = 0;
    try (AutoCloseable _ = holdWorker(quiet)) {
      while (flooded.send(message(flood, 8).priority(Priority.LOW)) == SendResult.ACCEPTED) {
        flood++;
      }
      assertThat(quiet.send(message(-1, 8).priority(Priority.URGENT)))
          .isEqualTo(SendResult.ACCEPTED);
      assertThat(quiet.send(message(-2, 8))).isEqualTo(SendResult.ACCEPTED);
      assertThat(atNode.kept.element().reply(message(-3, 8))).isEqualTo(SendResult.ACCEPTED);
      quiet.execute(() -> sentBeforeTheTask.complete(count(node, Counter.MESSAGES_SENT)));
    }
    assertThat(sentBeforeTheTask.get()).isEqualTo(flood + 3);
    reply.get().close();
    assertThat(atServer.awaitTypes(flood + 2).stream().filter(type -> type >= 0))
        .isEqualTo(range(flood));
    await("room for the flood", () -> atNode.writable.get() > 0);
  }

  @Test
  void blockedSendersAreServedInTheOrderThatTheyCame() throws Exception {
    Faults faults = new Faults(1).refuse(true);
    Connection connection =
        start(builder("client", new Recorder(), faults))
            .connect(server(atServer).address(), Policy.losslessClient().withQueueLimit(128 * KIB));
    send(connection, 0, 128 * KIB);
    for (int type = 1; type < 8; type++) {
      Envelope message = message(type, 128 * KIB);
      Thread sender =
          Thread.startVirtualThread(
              new FutureTask<>(() -> connection.sendBlocking(message, PATIENCE)));
      await("it to block", () -> sender.getState() == Thread.State.TIMED_WAITING);
    }
    faults.refuse(false);
    assertThat(atServer.awaitTypes(8)).isEqualTo(range(8));
  }

  @Test
  void aBlockingRequestTimesOutWhileItsWorkerIsHeldUp() throws Exception {
    Connection connection =
        client(new Recorder()).connect(server(atServer).address()).awaitConnected(PATIENCE);
    try (AutoCloseable _ = holdWorker(connection)) {
      assertThatThrownBy(() -> connection.requestBlocking(message(0, 8), Duration.ofMillis(20)))
          .isInstanceOf(TimeoutException.class);
    }
    assertThat(fateOf(connection, 1, 8)).isEqualTo(Fate.ACKNOWLEDGED);
    assertThat(atServer.types()).containsExactly(1);
  }

  @Test
  void cancelledRequestsLeaveTheQueueOfAPeerThatIsAway() throws Exception {
    Faults faults = new Faults(1).refuse(true);
    Messenger client = start(builder("client", new Recorder(), faults));
    Connection connection = client.connect(server(atServer).address());
    for (int round = 0; round < 5; round++) {
      range(1000)
          .forEach(
              _ -> {
                var reply = connection.request(message(0, 8), PATIENCE);
                assertThat(reply.cancel(false)).as("%s is cancelled", reply).isTrue();
              });
      connection.schedule(() -> {}, Duration.ZERO).get();
    }
    await("most of them to go", () -> count(client, Counter.MESSAGES_UNDELIVERED) >= 5000 - 2048);
    connection.markDown();
  }

  @Test
  void anUrgentMessagePassesMessagesButNeverAnEvent() throws Exception {
    Queue<Runnable> executor = new ConcurrentLinkedQueue<>();
    List<String> calls = new CopyOnWriteArrayList<>();
    Recorder handler =
        new Recorder() {
          @Override
          void handle(Connection connection, Message message) {
            calls.add("" + message.type());
          }

          @Override
          public void onResumed(Connection connection) {
            calls.add("resumed");
          }
        };
    Faults faults = new Faults(1);
    Messenger server =
        start(
            builder("server", handler)
                .dispatchOn(executor::add)
                .closeTimeout(Duration.ZERO)
                .bind(anyPort()));
    Connection connection =
        start(builder("client", new Recorder(), faults)).connect(server.address());
    for (int type : range(4)) {
      CompletableFuture<Fate> fate = new CompletableFuture<>();
      connection.send(
          message(type, 0).priority(type % 2 == 0 ? Priority.NORMAL : Priority.URGENT),
          fate::complete);
      fate.get();
      if (type == 1) {
        faults.breakAll();
        await("the resume", () -> connection.reconnects() == 1);
      }
    }
    executor.remove().run();
    assertThat(calls).containsExactly("1", "0", "resumed", "3", "2");
  }
}
