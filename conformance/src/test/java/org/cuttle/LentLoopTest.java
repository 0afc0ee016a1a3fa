package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.agrona.concurrent.YieldingIdleStrategy;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

/** A worker that has virtual threads run its loop. The application must not be able to tell. */
@OnEveryFabric
@EnabledOnOs(value = OS.LINUX, disabledReason = "A loop is lent only on Linux")
class LentLoopTest extends Rig {
  private static final int REFUSED = 99;

  private final LongAdder lentPasses = new LongAdder();
  private final Set<String> places = ConcurrentHashMap.newKeySet();

  LentLoopTest(Fabric fabric) {
    super(fabric);
  }

  @Test
  void blockingCallsOfEverySizeLoseNothingThroughBrokenLinks() throws Exception {
    Faults faults = new Faults(1);
    Messenger server =
        start(
            Internals.lendEagerly(builder("server", LentLoopTest::echo, faults), lentPasses)
                .dispatchOnVirtualThreads()
                .bind(anyPort()));
    Connection connection = start(lending("client")).connect(server.address());
    for (int round = 0; round < 3 || lentPasses.sum() < 100; round++) {
      faults.breakAfter(100 * KIB);
      CompletableFuture<?>[] callers = new CompletableFuture<?>[8];
      for (int i = 0; i < callers.length; i++) {
        int size = 8 << (2 * i);
        callers[i] =
            CompletableFuture.runAsync(() -> call(connection, size), Thread::startVirtualThread);
      }
      CompletableFuture.allOf(callers).get();
    }
    assertThat(connection.reconnects()).isPositive();
  }

  @Test
  void aWorkerKeepsItsLoopIfItsTransportOrItsSettingsRuleLoansOut() throws Exception {
    Address server = server(LentLoopTest::echo).address();
    for (MessengerBuilder builder :
        List.of(
            Internals.lendEagerly(
                builder("foreign", (_, _) -> {}, new Tap(provider())), lentPasses),
            lending("sleeping").spin(Duration.ZERO),
            lending("spinning").spin(Duration.ofMillis(2)),
            lending("direct").dispatchOn(Runnable::run),
            lending("pinned").pinWorkers(0),
            lending("idling").idleStrategy(YieldingIdleStrategy::new))) {
      try (Messenger client = start(builder)) {
        call(client.connect(server), 64);
      }
    }
    assertThat(lentPasses.sum()).isZero();
  }

  /** The owner has the loop for a pass now and then, so each kind of callback comes many times. */
  @Test
  void callbacksRunOnTheWorkersOwnThread() throws Exception {
    Recorder events =
        new Recorder() {
          @Override
          void handle(Connection connection, Message message) {
            note("message");
          }

          @Override
          public void onConnected(Connection connection) {
            note("event");
          }
        };
    Messenger lender =
        start(
            lending("lender")
                .dispatcher(events)
                .gate(_ -> note("gate"))
                .placement(
                    (_, _, _, _) -> {
                      note("placement");
                      return null;
                    }));
    Address server = server(LentLoopTest::echo).address();
    for (int round = 0; round < 5 || lentPasses.sum() < 50; round++) {
      try (Connection connection = lender.connect(server).awaitConnected(PATIENCE)) {
        CountDownLatch done = new CountDownLatch(6);
        Consumer<String> finish =
            kind -> {
              note(kind);
              done.countDown();
            };
        ReplyHandler handler =
            new ReplyHandler() {
              @Override
              public void onReply(Connection from, Message reply) {
                finish.accept(isIntact(reply) ? "reply" : "damaged reply");
              }

              @Override
              public void onFailure(Connection from, Exception cause) {
                finish.accept("failure");
              }
            };
        try (AutoCloseable _ = holdWorker(connection)) {
          connection.send(message(1, 100), _ -> finish.accept("receipt"));
          connection.call(message(1, 100), PATIENCE, handler);
          connection.call(message(REFUSED, 100), PATIENCE, handler);
          var _ =
              connection
                  .request(message(1, 100), PATIENCE)
                  .thenAccept(
                      reply -> {
                        reply.close();
                        finish.accept("future");
                      });
          connection.execute(() -> finish.accept("task"));
          var _ = connection.schedule(() -> finish.accept("timer"), Duration.ZERO);
        }
        done.await();
        events.awaitTypes(round + 1);
      }
    }
    assertThat(places)
        .containsExactlyInAnyOrderElementsOf(
            Stream.of(
                    "gate",
                    "event",
                    "placement",
                    "message",
                    "receipt",
                    "reply",
                    "failure",
                    "future",
                    "task",
                    "timer")
                .map(kind -> kind + " on the platform thread cuttle-lender-0")
                .toList());
  }

  private MessengerBuilder lending(String name) throws IOException {
    return Internals.lendEagerly(builder(name, (_, _) -> {}), lentPasses);
  }

  private boolean note(String kind) {
    Thread thread = Thread.currentThread();
    places.add(
        "%s on the %s thread %s"
            .formatted(kind, thread.isVirtual() ? "virtual" : "platform", thread.getName()));
    return true;
  }

  private static void echo(Connection connection, Message message) {
    if (!message.isRequest()) {
      connection.forward(message);
    } else if (message.type() == REFUSED) {
      message.fail("on purpose");
    } else {
      message.reply(Envelope.of(message));
    }
  }

  private static void call(Connection connection, int size) {
    for (int type = 0; type < 5; type++) {
      try (RetainedMessage reply = connection.requestBlocking(message(type, size), PATIENCE)) {
        assertThat(reply.type()).isEqualTo(type);
        assertThat(reply.data().length()).isEqualTo(size);
        assertThat(isIntact(reply)).isTrue();
      } catch (IOException | TimeoutException | InterruptedException e) {
        throw new AssertionError(e);
      }
    }
  }
}
