package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeoutException;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Test;

/** A request's fate, its deadline, cancels, contexts and concurrent handlers. */
@OnEveryFabric
class CallTest extends Rig {
  private final Recorder atServer = Recorder.keeping();
  private final Recorder atClient = new Recorder();

  CallTest(Fabric fabric) {
    super(fabric);
  }

  static Throwable failureOf(Future<?> future) {
    return assertThrows(ExecutionException.class, future::get).getCause();
  }

  @Test
  void aRequestThatNeverLeftIsSafeToRetryHoweverItFails() throws Exception {
    Faults faults = new Faults(1).refuse(true);
    Connection connection =
        start(builder("client", atClient, faults)).connect(server(atServer).address());
    Throwable late =
        assertThrows(
            TimeoutException.class,
            () -> connection.requestBlocking(message(1, 10), Duration.ofMillis(20)));
    CompletableFuture<RetainedMessage> cancelled =
        connection.request(message(2, 100_000), PATIENCE);
    cancelled.cancel(false);
    faults.refuse(false);
    assertThat(fateOf(connection, 3, 10)).isEqualTo(Fate.ACKNOWLEDGED);
    faults.refuse(true).breakAll();
    atClient.awaitEvent("interrupted");
    CompletableFuture<RetainedMessage> queued = connection.request(message(4, 10), PATIENCE);
    connection.markDown();

    assertThat(
            List.of(
                late,
                assertThrows(CancellationException.class, cancelled::join),
                assertThrows(CompletionException.class, queued::join),
                failureOf(connection.request(message(5, 10), PATIENCE))))
        .extracting(Fate::of)
        .containsOnly(Fate.NEVER_SENT);
    assertThat(late).isExactlyInstanceOf(TimeoutException.class);
    assertThat(failureOf(queued)).isExactlyInstanceOf(IOException.class);
    assertThat(atServer.awaitTypes(1)).containsExactly(3);
  }

  @Test
  void oneThatHasLeftMayHaveBeenHandledAndOneThatWasFailedHasItsCode() throws Exception {
    Connection connection = client(atClient).connect(server(atServer).address());
    List<CompletableFuture<RetainedMessage>> replies =
        range(4).stream()
            .map(type -> connection.request(message(type, type * 100_000), PATIENCE))
            .toList();
    atServer.awaitTypes(4);
    List<RetainedMessage> requests = List.copyOf(atServer.kept);
    requests.get(0).fail(404, "no such object");
    requests.get(1).replier().fail("no code");
    assertThat(failureOf(replies.get(0)))
        .isInstanceOfSatisfying(
            RequestFailedException.class,
            failure -> {
              assertThat(failure.code()).isEqualTo(404);
              assertThat(failure.reason()).isEqualTo("no such object");
              assertThat(Fate.of(failure)).isEqualTo(Fate.ACKNOWLEDGED);
            });
    assertThat(((RequestFailedException) failureOf(replies.get(1))).code()).isZero();
    replies.get(2).cancel(false);
    assertThat(Fate.of(assertThrows(CancellationException.class, replies.get(2)::join)))
        .isEqualTo(Fate.UNKNOWN);
    connection.markDown();
    assertThat(Fate.of(failureOf(replies.get(3)))).isEqualTo(Fate.UNKNOWN);
  }

  @Test
  void aHandlerSeesTheTimeLeftAndIsToldOfACancelOrTheEndOfItsSession() throws Exception {
    Connection connection = client(atClient).connect(server(atServer).address());
    List<CompletableFuture<RetainedMessage>> replies =
        range(3).stream()
            .map(type -> connection.request(message(type, 10), Duration.ofHours(1)))
            .toList();
    atServer.awaitTypes(3);
    List<RetainedMessage> requests = List.copyOf(atServer.kept);
    BlockingQueue<Integer> told = new LinkedBlockingQueue<>();
    range(3).forEach(type -> requests.get(type).onCancel(() -> told.add(type)));
    assertThat(requests.get(0).timeLeft()).isBetween(Duration.ofMinutes(50), Duration.ofHours(1));

    replies.get(1).cancel(false);
    assertThat(told.take()).isEqualTo(1);
    assertThat(requests).extracting(Message::isCancelled).containsExactly(false, true, false);
    requests.get(1).onCancel(() -> told.add(-1));
    assertThat(told.take()).as("a listener that comes late").isEqualTo(-1);
    requests.get(0).reply(new Envelope(0));
    replies.get(0).get().close();
    requests.get(0).onCancel(() -> told.add(0));
    connection.markDown();
    assertThat(told.take()).isEqualTo(2);
    assertThat(requests.get(2).isCancelled()).isTrue();
    assertThat(told).isEmpty();
  }

  @Test
  void aQueuedRequestThatWasCancelledOrHasExpiredIsNotDispatched() throws Exception {
    Semaphore go = new Semaphore(0);
    Recorder blocking =
        new Recorder() {
          @Override
          void handle(Connection connection, Message message) {
            if (message.type() == 0) {
              go.acquireUninterruptibly();
            }
          }
        };
    Messenger server =
        start(builder("server", blocking).dispatchOnVirtualThreads().bind(anyPort()));
    Connection connection = client(atClient).connect(server.address());
    assertThat(fateOf(connection, 0, 0)).isEqualTo(Fate.ACKNOWLEDGED);
    List<CompletableFuture<RetainedMessage>> replies =
        range(100).stream()
            .map(type -> connection.request(message(1 + type, type * 100), PATIENCE))
            .toList();
    await("their arrival", () -> count(server, Counter.MESSAGES_RECEIVED) == 101);
    replies.forEach(reply -> reply.cancel(false));
    assertThat(failureOf(connection.request(message(101, 10), Duration.ofMillis(50))))
        .isInstanceOf(TimeoutException.class);
    // The cancels travel ahead of it.
    assertThat(fateOf(connection, 102, 0)).isEqualTo(Fate.ACKNOWLEDGED);
    assertThat(fateOf(connection, 103, 0)).isEqualTo(Fate.ACKNOWLEDGED);
    go.release();
    assertThat(blocking.awaitTypes(3)).containsExactly(0, 102, 103);
  }

  @Test
  void aContextArrivesBesideTheFront() throws Exception {
    Map<String, String> context = Map.of("traceparent", "00-4bf9-01", "tenant", "zoë");
    byte[] front = {1, 2, 3};
    Recorder recorder = Recorder.keeping();
    Connection connection = client(atClient).connect(server(recorder).address());
    // The first is queued before the handshake.
    for (int size : new int[] {10, 10, 5000, 100_000}) {
      Envelope request =
          message(1, size).front(front).context("dropped", "x").context("dropped", null);
      context.forEach(request::context);
      CompletableFuture<RetainedMessage> reply = connection.request(request, PATIENCE);
      try (RetainedMessage arrived = recorder.kept.take()) {
        assertThat(arrived.context()).isEqualTo(context);
        arrived.reply(Envelope.of(arrived));
      }
      try (RetainedMessage echo = reply.get()) {
        assertThat(echo.front().toArray()).isEqualTo(front);
        assertThat(echo.data().length()).isEqualTo(size);
      }
    }
    assertThatThrownBy(
            () -> connection.request(new Envelope(1).context("big", "x".repeat(2048)), PATIENCE))
        .hasMessageContaining("A context may take 2048 bytes");
  }

  @Test
  void concurrentRequestsRunUpToTheirLimitAndAnUrgentOnePassesThem() throws Exception {
    Semaphore go = new Semaphore(0);
    Recorder handlers =
        new Recorder() {
          @Override
          void handle(Connection connection, Message request) {
            if (request.priority() != Priority.URGENT) {
              go.acquireUninterruptibly();
            }
            request.reply(new Envelope(request.type()));
            events.add("answered");
          }
        };
    Messenger server = start(builder("server", handlers).dispatchConcurrently(3).bind(anyPort()));
    Connection connection = client(atClient).connect(server.address());
    List<CompletableFuture<RetainedMessage>> replies =
        range(5).stream().map(type -> connection.request(message(type, 10), PATIENCE)).toList();
    await("their arrival", () -> count(server, Counter.MESSAGES_RECEIVED) == 5);
    handlers.awaitTypes(3);
    connection.requestBlocking(message(9, 10).priority(Priority.URGENT), PATIENCE).close();
    assertThat(handlers.types()).containsExactlyInAnyOrder(0, 1, 2, 9);
    go.release(2);
    handlers.awaitTypes(6);
    await("two replies", () -> replies.stream().filter(Future::isDone).count() == 2);
    replies.stream().filter(Future::isDone).forEach(reply -> reply.join().close());

    connection.markDown();
    await("the connection to end", () -> server.connections().isEmpty());
    go.release(3);
    handlers.awaitEvent("closed");
    assertThat(handlers.events).hasSize(8).endsWith("answered", "closed");
  }
}
