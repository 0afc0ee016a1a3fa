package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeoutException;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Waiting for replies and for room, and answering later. */
@OnEveryFabric
class AnsweringTest extends Rig {
  private final BlockingQueue<Replier> repliers = new LinkedBlockingQueue<>();

  AnsweringTest(Fabric fabric) {
    super(fabric);
  }

  /** The second round starts after the watchdog that wakes such callers has gone idle. */
  @Test
  void virtualThreadsKeepTheirTimeOutsWhileTheWorkerIsHeld() throws Exception {
    Connection connection = client(new Recorder()).connect(server(Recorder.echoing()).address());
    Callable<RetainedMessage> call =
        () -> connection.requestBlocking(message(1, 8), Duration.ofMillis(100));
    try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor();
        AutoCloseable _ = holdWorker(connection)) {
      for (int _ : range(2)) {
        for (Future<?> each : threads.invokeAll(Collections.nCopies(20, call))) {
          assertThatThrownBy(each::get).hasCauseInstanceOf(TimeoutException.class);
        }
      }
    }
  }

  @Test
  void aHandlerWhoseReplierIsOneTooManySeesItsCallCancelled() throws Exception {
    Dispatcher later = (_, request) -> repliers.add(request.replier());
    Messenger server = start(builder("server", later).maxPendingRequests(1).bind(anyPort()));
    Connection connection = client(new Recorder()).connect(server.address());
    CompletableFuture<RetainedMessage> first = connection.request(message(1, 8), PATIENCE);
    assertThatThrownBy(connection.request(message(2, 8), PATIENCE)::get)
        .hasMessageContaining("maxPendingRequests is reached");
    Replier open = repliers.take();
    Replier refused = repliers.take();
    assertThat(List.of(open.isCancelled(), refused.isCancelled())).containsExactly(false, true);
    assertThat(refused.reply(message(3, 8))).isEqualTo(SendResult.CLOSED);
    assertThat(open.reply(message(3, 8))).isEqualTo(SendResult.ACCEPTED);
    first.get().close();
  }

  @Test
  void aBlockingRequestWaitsForRoomAndThenForItsReply() throws Exception {
    Messenger client = client(new Recorder());
    Connection connection =
        client.connect(
            server(Recorder.echoing()).address(),
            Policy.losslessClient().withQueueLimit(128 * KIB));
    List<CompletableFuture<Void>> callers =
        range(8).stream()
            .map(
                type ->
                    async(
                        () -> {
                          try (RetainedMessage reply =
                              connection.requestBlocking(message(type, 200 * KIB), PATIENCE)) {
                            assertThat(reply.type()).isEqualTo(type);
                            assertThat(isIntact(reply)).isTrue();
                          }
                        }))
            .toList();
    callers.forEach(CompletableFuture::join);
    assertThat(Internals.pendingRequests(connection)).isZero();
    assertThat(connection.messenger()).isSameAs(client);
  }

  @Test
  void aReplierHoldsNoWindowAndAnswersOnlyItsOwnRequest() throws Exception {
    Messenger server =
        start(
            builder("server", (_, request) -> repliers.add(request.replier()))
                .policy(Policy.statefulServer().withWindow(256 * KIB).withQueueLimit(128 * KIB))
                .bind(anyPort()));
    Connection connection = client(new Recorder()).connect(server.address());
    List<CompletableFuture<RetainedMessage>> replies =
        range(8).stream()
            .map(type -> connection.request(message(type, 100 * KIB), PATIENCE))
            .toList();
    await("more than a window of requests", () -> repliers.size() == 8);
    for (int type = 0; type < 7; type++) {
      assertThat(repliers.remove().replyBlocking(message(type, 100 * KIB), PATIENCE))
          .isEqualTo(SendResult.ACCEPTED);
    }
    repliers.remove().fail("no room");
    for (int type = 0; type < 7; type++) {
      try (RetainedMessage reply = replies.get(type).get()) {
        assertThat(reply.type()).isEqualTo(type);
      }
    }
    assertThatThrownBy(replies.getLast()::get)
        .cause()
        .isInstanceOf(RequestFailedException.class)
        .hasMessageEndingWith("no room");
  }

  @Test
  void requestsTimeOutEachAtItsOwnTimeAndAnInterruptCancels() throws Exception {
    Connection connection =
        client(new Recorder())
            .connect(server((_, request) -> repliers.add(request.replier())).address())
            .awaitConnected(PATIENCE);
    CompletableFuture<RetainedMessage> patient = connection.request(message(1, 8), PATIENCE);
    assertThatThrownBy(() -> connection.requestBlocking(message(2, 8), Duration.ofMillis(20)))
        .isInstanceOf(TimeoutException.class);
    Thread.currentThread().interrupt();
    assertThatThrownBy(() -> connection.requestBlocking(message(3, 8), PATIENCE))
        .isInstanceOf(InterruptedException.class);
    connection.request(message(4, 8), PATIENCE).completeExceptionally(new TimeoutException());

    await("only the patient one to be counted", () -> Internals.pendingRequests(connection) == 1);
    CompletableFuture<Throwable> onWorker = new CompletableFuture<>();
    connection.execute(() -> onWorker.complete(catchThrowable(patient::join)));
    assertThat(onWorker.get()).hasMessageContaining("A worker must not block");
    repliers.take().reply(message(1, 8));
    patient.get().close();
    await("no request to be counted", () -> Internals.pendingRequests(connection) == 0);
  }

  @Test
  void aBatchOfMessagesThatWereNotRetainedCannotBeRead() throws Exception {
    List<Message> batch = new ArrayList<>();
    CompletableFuture<Throwable> reading = new CompletableFuture<>();
    Connection connection =
        client(new Recorder())
            .connect(
                server(
                        (_, message) -> {
                          batch.add(message);
                          if (batch.size() == 2) {
                            reading.complete(catchThrowable(() -> batch.forEach(Message::type)));
                          }
                        })
                    .address());
    sendAll(connection, 0, 2, 8);
    assertThat(reading.get()).hasMessageContaining("Call retain()");
  }

  @Test
  void requestsWaitForRoomToBeAnsweredAndTheirRepliesMayAllBeKept() throws Exception {
    Messenger server =
        start(
            builder("server", (_, request) -> request.reply(message(request.type(), 100 * KIB)))
                .policy(Policy.statefulServer().withQueueLimit(128 * KIB))
                .bind(anyPort()));
    Connection connection =
        client(new Recorder())
            .connect(server.address(), Policy.losslessClient().withWindow(256 * KIB));

    List<CompletableFuture<RetainedMessage>> replies =
        range(12).stream().map(type -> connection.request(message(type, 8), PATIENCE)).toList();
    replies.forEach(CompletableFuture::join);

    for (int type : range(12)) {
      try (RetainedMessage reply = replies.get(type).get()) {
        assertThat(reply.type()).isEqualTo(type);
        assertThat(isIntact(reply)).isTrue();
      }
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"worker", "virtual threads", "pool"})
  void aOneLineHandlerAnswersOrFailsEveryRequest(String dispatch) throws Exception {
    Queue<SendResult> results = new ConcurrentLinkedQueue<>();
    try (ExecutorService pool = Executors.newFixedThreadPool(2)) {
      MessengerBuilder builder =
          builder(
                  "server",
                  (_, request) -> {
                    if (request.type() % 4 == 3) {
                      throw new IllegalStateException("no such object");
                    }
                    results.add(request.reply(message(request.type(), 150 * KIB)));
                  })
              .policy(Policy.statefulServer().withQueueLimit(128 * KIB))
              .bind(anyPort());
      try (Messenger server =
          start(
              dispatch.equals("pool")
                  ? builder.dispatchOn(pool)
                  : dispatch.equals("worker") ? builder : builder.dispatchOnVirtualThreads())) {
        Connection connection = client(new Recorder()).connect(server.address());
        List<CompletableFuture<RetainedMessage>> replies =
            range(24).stream().map(type -> connection.request(message(type, 0), PATIENCE)).toList();
        for (int type : range(24)) {
          if (type % 4 == 3) {
            assertThatThrownBy(replies.get(type)::get)
                .hasCauseInstanceOf(RequestFailedException.class);
          } else {
            replies.get(type).get().close();
          }
        }
      }
    }
    assertThat(results).hasSize(18).containsOnly(SendResult.ACCEPTED);
  }

  @Test
  void aLateAnswerThatIsNeverSentFailsItsRequest() throws Exception {
    Recorder atServer = Recorder.keeping();
    Messenger server =
        start(
            builder("server", atServer)
                .policy(Policy.statefulServer().withQueueLimit(128 * KIB))
                .bind(anyPort()));
    Faults faults = new Faults(1);
    Connection connection =
        start(builder("client", new Recorder(), faults)).connect(server.address());
    List<CompletableFuture<RetainedMessage>> replies =
        range(6).stream().map(type -> connection.request(message(type, 0), PATIENCE)).toList();
    atServer.awaitTypes(6);
    List<RetainedMessage> requests = List.copyOf(atServer.kept);
    faults.refuse(true).breakAll();
    atServer.awaitEvent("interrupted");
    assertThat(requests.get(0).reply(message(0, 0).deadline(Duration.ZERO)))
        .isEqualTo(SendResult.ACCEPTED);
    assertThat(requests.get(1).reply(message(1, 128 * KIB))).isEqualTo(SendResult.ACCEPTED);
    assertThat(requests.get(2).fail("despite the full queue")).isEqualTo(SendResult.ACCEPTED);
    assertThat(
            List.of(
                requests.get(3).replier().reply(message(3, 0)),
                requests.get(4).reply(message(4, 0)),
                requests.get(5).reply(message(5, 0))))
        .containsOnly(SendResult.BACK_PRESSURED);
    faults.refuse(false);
    atServer.kept.remove(requests.get(4));
    requests.get(4).close();
    replies.get(0).get().close(); // It was accepted, so its deadline does not drop it.
    replies.get(1).get().close();
    Map.of(2, "despite", 3, "not given again", 4, "not given again")
        .forEach(
            (type, reason) ->
                assertThatThrownBy(replies.get(type)::get)
                    .cause()
                    .isInstanceOf(RequestFailedException.class)
                    .hasMessageContaining(reason));
    assertThat(requests.get(5).reply(message(5, 0)))
        .as("one that is still kept can be answered")
        .isEqualTo(SendResult.ACCEPTED);
    replies.get(5).get().close();
  }

  @Test
  void closingWaitsForTheRepliesThatAreStillWanted() throws Exception {
    Recorder atClient = new Recorder();
    Connection connection =
        start(builder("client", atClient).closeTimeout(PATIENCE.multipliedBy(2)))
            .connect(
                server(
                        (_, message) -> {
                          if (message.isRequest()) {
                            repliers.add(message.replier());
                          }
                        })
                    .address());
    CompletableFuture<RetainedMessage> wanted = connection.request(message(0, 8), PATIENCE);
    CompletableFuture<RetainedMessage> unwanted = connection.request(message(1, 8), PATIENCE);
    assertThat(fateOf(connection, 2, 8)).isEqualTo(Fate.ACKNOWLEDGED);

    connection.close();
    connection.schedule(() -> {}, Duration.ofMillis(1)).get();
    repliers.take().reply(message(0, 8));
    wanted.get().close();
    unwanted.cancel(false);

    atClient.awaitEvent("closed");
  }

  @Test
  void twoEndsThatAreClosingDoNotWaitForEachOther() throws Exception {
    Recorder atClient = Recorder.keeping();
    Recorder atServer = Recorder.keeping();
    Messenger server = start(builder("server", atServer).closeTimeout(PATIENCE).bind(anyPort()));
    Connection there =
        start(builder("client", atClient).closeTimeout(PATIENCE)).connect(server.address());
    Connection back = atServer.awaitAccepted();
    CompletableFuture<RetainedMessage> first = there.request(message(0, 8), PATIENCE);
    CompletableFuture<RetainedMessage> second = back.request(message(1, 8), PATIENCE);
    atServer.awaitTypes(1);
    atClient.awaitTypes(1);

    there.close();
    back.close();

    assertThat(atServer.kept.element().reply(message(0, 8))).isEqualTo(SendResult.ACCEPTED);
    first.get().close();
    atServer.awaitEvent("closed");
    assertThat(second).as("the client had no reason to stay").isCompletedExceptionally();
  }

  @ParameterizedTest
  @CsvSource({"1, 300000", "3000, 0"})
  void requestsWaitForRoomHoweverLargeOrManyAndAreThenAnswered(int count, int size)
      throws Exception {
    Recorder atServer =
        new Recorder() {
          @Override
          void handle(Connection connection, Message request) {
            request.reply(message(0, request.type() == 0 ? 8 * MIB : 0));
          }
        };
    Messenger server =
        start(
            builder("server", atServer)
                .policy(Policy.statefulServer().withWindow(256 * KIB).withQueueLimit(128 * KIB))
                .memoryLimit(64 * MIB)
                .bind(anyPort()));
    Recorder atClient = new Recorder();
    Connection connection =
        start(builder("client", atClient).memoryLimit(32 * MIB)).connect(server.address());
    // Three kept replies leave the client no room for more. The next six stay with the server,
    // and take all that it gives to one peer.
    for (int _ : range(3)) {
      atClient.kept.add(connection.requestBlocking(message(0, 0), PATIENCE));
    }
    List<CompletableFuture<RetainedMessage>> waiting = new ArrayList<>();
    range(6).forEach(_ -> waiting.add(connection.request(message(0, 0), PATIENCE)));
    atServer.awaitTypes(9);
    range(count).forEach(_ -> waiting.add(connection.request(message(1, size), PATIENCE)));
    await("all to arrive", () -> server.counters().get(Counter.MESSAGES_RECEIVED) == 9 + count);
    assertThat(atServer.count).hasValue(9);
    atClient.releaseKept();
    waiting.forEach(reply -> reply.join().close());
  }
}
