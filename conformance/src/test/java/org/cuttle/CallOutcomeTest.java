package org.cuttle;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;

import java.io.IOException;
import java.net.ConnectException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.LongUnaryOperator;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.frame.CallSignal;
import org.cuttle.internal.frame.Header;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A call ends once, and its handler and its caller are told the same thing. */
class CallOutcomeTest extends Rig {
  private static final int ECHO = 0;

  private final Recorder atClient = new Recorder();
  private final BlockingQueue<Object> seen = new LinkedBlockingQueue<>();

  CallOutcomeTest() {
    super(Fabric.TCP);
  }

  static List<String> dispatch() {
    return List.of("worker", "executor", "concurrent");
  }

  /** The server answers {@link #ECHO} itself, and gives other requests to the handler. */
  private Connection serve(String dispatch, Consumer<Message> handler) throws IOException {
    MessengerBuilder builder =
        builder(
            "server",
            (_, request) -> {
              if (request.type() == ECHO) {
                request.reply(Envelope.of(request));
              } else {
                handler.accept(request);
              }
            });
    switch (dispatch) {
      case "executor" -> builder.dispatchOnVirtualThreads();
      case "concurrent" -> builder.dispatchConcurrently(8);
      default -> {}
    }
    return client(atClient).connect(start(builder.bind(anyPort())).address());
  }

  private <T> T next(Class<T> type) throws InterruptedException {
    return type.cast(requireNonNull(seen.poll(PATIENCE.toSeconds(), TimeUnit.SECONDS)));
  }

  private static void echo(Connection connection) throws Exception {
    connection.requestBlocking(new Envelope(ECHO), PATIENCE).close();
  }

  @ParameterizedTest
  @MethodSource("dispatch")
  void aRequestThatNothingCanAnswerFailsAtOnce(String dispatch) throws Exception {
    Connection connection =
        serve(
            dispatch,
            request -> {
              switch (request.type()) {
                case 1 -> request.onCancel(() -> seen.add(request.timeLeft()));
                case 2 -> seen.add(List.of(request.isCancelled(), request.timeLeft()));
                case 3 -> request.retain().close();
                default -> {}
              }
            });
    for (int type = 1; type <= 4; type++) {
      for (int size : List.of(10, 100_000)) {
        assertThat(CallTest.failureOf(connection.request(message(type, size), PATIENCE)))
            .isInstanceOf(RequestFailedException.class)
            .hasMessageContaining("gave no answer to a request of type " + type);
      }
    }
    try (MessageStream stream = connection.openStream(new Envelope(4), PATIENCE)) {
      assertThatThrownBy(stream::receive).hasMessageContaining("gave no answer");
    }
  }

  @ParameterizedTest
  @MethodSource("dispatch")
  void aRetainedRequestFailsWhenItIsClosedUnlessItsReplierWasTaken(String dispatch)
      throws Exception {
    Connection connection = serve(dispatch, request -> seen.add(request.retain()));
    Future<RetainedMessage> dropped = connection.request(new Envelope(1), PATIENCE);
    next(RetainedMessage.class).close();
    assertThat(CallTest.failureOf(dropped)).hasMessageContaining("gave no answer");

    Future<RetainedMessage> late = connection.request(new Envelope(1), PATIENCE);
    Replier replier;
    try (RetainedMessage request = next(RetainedMessage.class)) {
      replier = request.replier();
    }
    echo(connection);
    assertThat(replier.reply(new Envelope(1))).isEqualTo(SendResult.ACCEPTED);
    late.get().close();
  }

  @ParameterizedTest
  @MethodSource("dispatch")
  void onlyTheFirstAnswerIsAcceptedAndNoCancelFollowsIt(String dispatch) throws Exception {
    AtomicInteger cancels = new AtomicInteger();
    Connection connection =
        serve(
            dispatch,
            request -> {
              seen.add(
                  List.of(
                      request.reply(new Envelope(1)),
                      request.reply(new Envelope(2)),
                      request.fail("late")));
              request.onCancel(cancels::incrementAndGet);
              seen.add(request.replier());
            });
    connection.requestBlocking(new Envelope(1), PATIENCE).close();
    assertThat(next(Object.class))
        .isEqualTo(List.of(SendResult.ACCEPTED, SendResult.CLOSED, SendResult.CLOSED));
    Replier replier = next(Replier.class);
    assertThat(replier.reply(new Envelope(3))).isEqualTo(SendResult.CLOSED);

    connection.markDown();
    everythingCameBack();
    assertThat(replier.isCancelled()).isFalse();
    assertThat(cancels).hasValue(0);
  }

  @Test
  void anAnswerThatRacesACancelOrAnotherAnswerHasOneWinner() throws Exception {
    Connection connection = serve("worker", request -> seen.add(request.replier()));
    for (int round = 0; round < 300; round++) {
      CompletableFuture<RetainedMessage> reply = connection.request(new Envelope(1), PATIENCE);
      Replier replier = next(Replier.class);
      BlockingQueue<String> winners = new LinkedBlockingQueue<>();
      replier.onCancel(() -> winners.add("cancel"));
      Runnable answer =
          () -> {
            if (replier.reply(new Envelope(1)) == SendResult.ACCEPTED) {
              winners.add("answer");
            }
          };
      reply.cancel(false);
      Thread rival = Thread.startVirtualThread(answer);
      answer.run();
      rival.join();
      String winner = winners.take();
      echo(connection);
      assertThat(winners).isEmpty();
      assertThat(replier.isCancelled()).isEqualTo(winner.equals("cancel"));
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aReplyIsRefusedOnceItsStreamHasEndedTheCall(boolean finishes) throws Exception {
    Connection connection =
        serve(
            "concurrent",
            opening -> {
              MessageStream stream = opening.stream();
              (finishes ? (Runnable) stream::finish : (Runnable) stream::close).run();
              seen.add(opening.reply(new Envelope(1)));
            });
    try (MessageStream stream = connection.openStream(new Envelope(1), PATIENCE)) {
      assertThat(next(SendResult.class)).isEqualTo(SendResult.CLOSED);
      if (finishes) {
        assertThat(stream.receive()).isNull();
      } else {
        assertThatThrownBy(stream::receive).hasMessageContaining("closed the stream");
      }
    }
  }

  @Test
  void aCancelIsRememberedHoweverManyCallsFollow() throws Exception {
    Connection connection =
        serve(
            "worker",
            request -> {
              Replier replier = request.replier();
              if (request.type() == 1) {
                seen.add(replier);
              }
            });
    Future<?> first = connection.request(new Envelope(1), Duration.ofHours(1));
    Replier replier = next(Replier.class);
    first.cancel(false);
    await("the cancel", replier::isCancelled);
    for (int batch = 0; batch < 70; batch++) {
      List<CompletableFuture<RetainedMessage>> others =
          range(500).stream().map(_ -> connection.request(new Envelope(2), PATIENCE)).toList();
      echo(connection);
      others.forEach(each -> each.cancel(false));
    }
    echo(connection);
    assertThat(replier.isCancelled()).isTrue();
    assertThat(replier.reply(new Envelope(1))).isEqualTo(SendResult.CLOSED);
  }

  @Test
  void everyCancelThatOvertakesItsRequestIsKeptUntilThatArrives() throws Exception {
    Recorder atServer = new Recorder();
    int count = 300;
    try (RawPeer peer = new RawPeer(server(atServer).address()).connect()) {
      long end = (count + 1L) * (Header.BYTES + Long.BYTES);
      long mark = 32 * end + RawPeer.MESSAGES;
      peer.demand(RawPeer.SIGNALS, count * (Header.BYTES + 2L * Long.BYTES));
      LongUnaryOperator numberOf = index -> 1 + (index << 15);
      for (int i = 0; i < count; i++) {
        long id = numberOf.applyAsLong(i) | CallId.FROM_CALLER;
        peer.frame(Header.SIGNAL, RawPeer.SIGNALS, CallSignal.CANCEL, RawPeer.numbers(id, mark), 0);
      }
      for (int i = 0; i <= count; i++) {
        peer.frame(
            Header.REQUEST, RawPeer.MESSAGES, i, RawPeer.numbers(numberOf.applyAsLong(i)), 0);
      }
      assertThat(atServer.awaitTypes(1)).containsExactly(count);
    }
  }

  @Test
  void aFailureNamesWhyThereIsNoLink() throws Exception {
    Messenger gone = server(new Recorder());
    gone.close();
    Connection connection = client(atClient).connect(gone.address());
    atClient.awaitEvent("refused");
    assertThatThrownBy(() -> connection.requestBlocking(new Envelope(1), Duration.ofMillis(1)))
        .isInstanceOf(TimeoutException.class)
        .hasMessageContaining("Connection refused")
        .hasRootCauseInstanceOf(ConnectException.class);
  }

  @Test
  void aRequestFromBeforeTheHandshakeIsToldOfThePeersSizeLimit() throws Exception {
    Messenger server =
        start(builder("server", new Recorder()).maxMessageSize(64 * KIB).bind(anyPort()));
    Faults faults = new Faults(1).refuse(true);
    Connection connection = start(builder("client", atClient, faults)).connect(server.address());
    Future<?> reply = connection.request(message(1, 65 * KIB), PATIENCE);
    faults.refuse(false);
    assertThat(CallTest.failureOf(reply))
        .hasMessageContaining("the limit is 65536. Raise maxMessageSize")
        .extracting(Fate::of)
        .isEqualTo(Fate.NEVER_SENT);
  }

  @ParameterizedTest
  @ValueSource(ints = {10, 5000, 100_000})
  void everyKindOfMessageCarriesItsContext(int size) throws Exception {
    byte[] front = {1, 2, 3, 4};
    Envelope envelope = message(1, size).front(front).context("trace", "7");
    Consumer<Message> check =
        message ->
            seen.add(
                List.of(
                    message.context(),
                    message.front().getInt(0),
                    message.front().length(),
                    isIntact(message)));
    Connection connection =
        serve(
            "concurrent",
            message -> {
              check.accept(message);
              if (message.isStream()) {
                assertDoesNotThrow(() -> message.stream().sendBlocking(Envelope.of(message)));
              }
            });
    connection.send(envelope);
    connection.messenger().fanOut(List.of(connection), envelope, (_, _) -> {});
    connection.lend(
        envelope.data(ByteBuffer.allocateDirect(size).put(0, payload(1, size))), _ -> {});
    try (MessageStream stream = connection.openStream(envelope, PATIENCE);
        RetainedMessage piece = stream.receive();
        RetainedMessage reply =
            connection.requestBlocking(envelope.type(ECHO).data(payload(ECHO, size)), PATIENCE)) {
      check.accept(piece);
      check.accept(reply);
    }
    for (int kind = 0; kind < 6; kind++) {
      assertThat(next(Object.class)).isEqualTo(List.of(Map.of("trace", "7"), 0x04030201, 4, true));
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anInterruptCancelsARequestAndLeavesItsFileOpen(boolean virtual, @TempDir Path dir)
      throws Exception {
    Connection connection = serve("worker", request -> seen.add(request.replier()));
    try (FileChannel file =
        FileChannel.open(Files.write(dir.resolve("data"), payload(ECHO, MIB)))) {
      FutureTask<RetainedMessage> call =
          new FutureTask<>(
              () -> {
                Thread.currentThread().interrupt();
                return connection.requestBlocking(new Envelope(1).data(file, 0, MIB), PATIENCE);
              });
      (virtual ? Thread.ofVirtual() : Thread.ofPlatform()).start(call);
      assertThat(CallTest.failureOf(call)).isInstanceOf(InterruptedException.class);
      try (RetainedMessage reply =
          connection.requestBlocking(new Envelope(ECHO).data(file, 0, MIB), PATIENCE)) {
        assertThat(isIntact(reply)).isTrue();
      }
    }
  }

  @Test
  void aWorkerMayNotWaitForAReplyEvenWithATimeOut() throws Exception {
    Connection connection = serve("worker", request -> seen.add(request.replier()));
    Future<?> reply = connection.request(new Envelope(1), PATIENCE);
    connection.execute(() -> seen.add(catchThrowable(() -> reply.get(1, TimeUnit.SECONDS))));
    assertThat(List.of(next(Object.class), next(Object.class)))
        .anyMatch(IllegalStateException.class::isInstance);
    reply.cancel(false);
  }

  @Test
  void onWritableFollowsARefusalAtMaxPendingRequests() throws Exception {
    Connection connection =
        start(builder("client", atClient).maxPendingRequests(1))
            .connect(server(new Recorder()).address());
    Future<?> first = connection.request(message(1, 0), PATIENCE);
    assertThat(CallTest.failureOf(connection.request(message(2, 0), PATIENCE)))
        .isInstanceOf(BackPressureException.class);
    connection.schedule(() -> {}, Duration.ZERO).get();
    assertThat(atClient.writable).hasValue(0);
    first.cancel(false);
    await("room", () -> atClient.writable.get() == 1);
  }

  /** The caller's next request can arrive before the answering thread has left {@code reply}. */
  @Test
  void aCallStopsCountingAgainstMaxPendingRequestsBeforeItsAnswerLeaves() throws Exception {
    try (ExecutorService answering = Executors.newSingleThreadExecutor()) {
      Dispatcher later =
          (_, request) -> {
            Replier replier = request.replier();
            answering.execute(() -> replier.reply(new Envelope(0)));
          };
      Messenger server = start(builder("server", later).maxPendingRequests(1).bind(anyPort()));
      Connection connection = client(atClient).connect(server.address());
      for (int i = 0; i < 2000; i++) {
        connection.requestBlocking(message(i, 0), PATIENCE).close();
      }
      assertThat(count(server, Counter.REQUESTS_REFUSED)).isZero();
    }
  }
}
