package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * What users must see of the rules in docs/concepts/flow-control.md. The limit is small, and so are
 * the objects.
 */
@OnEveryFabric
class FlowControlTest extends Rig {
  private static final int LIMIT = 4 * MIB;
  private static final int OBJECT = LIMIT / 64;

  /** That many objects take more than the limit. */
  private static final int TOO_MANY = 90;

  private final BlockingQueue<Replier> repliers = new LinkedBlockingQueue<>();

  FlowControlTest(Fabric fabric) {
    super(fabric);
  }

  private Messenger limited(String name, Dispatcher dispatcher) throws IOException {
    return start(builder(name, dispatcher).memoryLimit(LIMIT).bind(anyPort()));
  }

  private static void serveObject(Connection caller, Message request) {
    request.reply(message(request.type(), OBJECT));
  }

  private static List<CompletableFuture<RetainedMessage>> ask(Connection connection, int count) {
    return range(count).stream()
        .map(type -> connection.request(new Envelope(type), PATIENCE))
        .toList();
  }

  private static void take(CompletableFuture<RetainedMessage> reply) {
    try (RetainedMessage message = reply.join()) {
      assertThat(isIntact(message)).isTrue();
    }
  }

  /** Waits until any of the servers has answers that the caller has no memory for. */
  private static void awaitUnpulled(Messenger... servers) {
    await(
        "answers to be set aside",
        () ->
            Stream.of(servers)
                .anyMatch(each -> each.dump().contains("wait for the peer to pull them")));
  }

  @Test
  void everyPlaceHasAHandlerThoughTheirRequestsTakeManyWindows() throws Exception {
    CountDownLatch all = new CountDownLatch(64);
    Dispatcher meeting =
        (_, request) -> {
          all.countDown();
          await("the others", () -> all.getCount() == 0);
          request.reply(new Envelope(0));
        };
    Messenger server =
        start(
            builder("server", meeting)
                .policy(Policy.statefulServer().withWindow(256 * KIB))
                .dispatchConcurrently(64)
                .bind(anyPort()));
    Connection connection = client(new Recorder()).connect(server.address());
    range(64).stream()
        .map(type -> connection.request(message(type, 40 * KIB), PATIENCE))
        .toList()
        .forEach(FlowControlTest::take);
  }

  @Test
  void aBurstOfRequestsIsBoundedByMemoryAndNotByTheRingOrTheDefaultQueueLimit() throws Exception {
    Messenger server = server((_, request) -> request.reply(new Envelope(0)));
    Connection connection =
        client(new Recorder()).connect(server.address()).awaitConnected(PATIENCE);
    List<CompletableFuture<RetainedMessage>> burst = new ArrayList<>();
    try (AutoCloseable _ = holdWorker(connection)) {
      burst.addAll(ask(connection, 6000));
      range(10).forEach(type -> burst.add(connection.request(message(type, MIB), PATIENCE)));
      assertThat(burst).noneMatch(CompletableFuture::isDone);
    }
    burst.forEach(FlowControlTest::take);

    Connection tight =
        limited("tight", new Recorder()).connect(server.address()).awaitConnected(PATIENCE);
    try (AutoCloseable _ = holdWorker(tight)) {
      burst.clear();
      range(TOO_MANY).forEach(type -> burst.add(tight.request(message(type, OBJECT), PATIENCE)));
      assertThat(count(tight.messenger(), Counter.MEMORY_IN_USE))
          .isBetween(LIMIT * 3L / 4, (long) LIMIT);
      assertThat(burst.getLast().exceptionNow())
          .isInstanceOf(BackPressureException.class)
          .hasMessageContainingAll("no memory for it", "on account of 'server'");
    }
    burst.stream().filter(each -> !each.isCompletedExceptionally()).forEach(FlowControlTest::take);
  }

  @Test
  void aBatchOfThreeQuartersOfTheLimitCanBeHeldWholeFromSeveralServers() throws Exception {
    Messenger client = limited("client", new Recorder());
    List<CompletableFuture<RetainedMessage>> batch = new ArrayList<>();
    for (int _ : range(3)) {
      batch.addAll(ask(client.connect(server(FlowControlTest::serveObject).address()), 16));
    }
    await("the whole batch", () -> batch.stream().allMatch(CompletableFuture::isDone));
    batch.forEach(FlowControlTest::take);
  }

  @Test
  void writesThatFillTheLimitCanAllBePassedOnToReplicasThatHaveYetToTakeThem() throws Exception {
    Recorder atPrimary = Recorder.keeping();
    Messenger primary = limited("primary", atPrimary);
    List<Connection> replicas = new ArrayList<>();
    for (int i = 0; i < 2; i++) {
      Messenger replica = server((_, copy) -> copy.reply(new Envelope(0)));
      replicas.add(primary.connect(replica.address()).awaitConnected(PATIENCE));
    }
    int count = LIMIT * 5 / 8 / OBJECT;
    sendAll(client(new Recorder()).connect(primary.address()), 0, count, OBJECT);
    atPrimary.awaitTypes(count);
    // The worker makes all the copies in one task, so none is acknowledged meanwhile.
    List<CompletableFuture<RetainedMessage>> copies =
        CompletableFuture.supplyAsync(
                () ->
                    atPrimary.kept.stream()
                        .flatMap(
                            write ->
                                replicas.stream()
                                    .map(to -> to.request(Envelope.of(write), PATIENCE)))
                        .toList(),
                replicas.getFirst()::execute)
            .get();
    assertThat(copies).hasSize(2 * count).allSatisfy(copy -> copy.get().close());
    atPrimary.kept.forEach(RetainedMessage::close);
    atPrimary.kept.clear();
  }

  @Test
  void aConnectionWhoseAbsentPeerIsEvictedStartsANewSession() throws Exception {
    Faults faults = new Faults(1);
    Recorder events = new Recorder();
    Messenger client = start(builder("client", events, faults).memoryLimit(LIMIT));
    Connection connection = client.connect(server(Recorder.echoing()).address());
    connection.awaitConnected(PATIENCE);
    faults.refuse(true).breakAll();
    events.awaitEvent("interrupted");
    CompletableFuture<RetainedMessage> queued = connection.request(message(0, OBJECT), PATIENCE);
    connection.execute(() -> Internals.evict(connection));
    assertThat(FailureKind.of(CallTest.failureOf(queued))).isEqualTo(FailureKind.SESSION_LOST);
    events.awaitEvent("reset");
    faults.refuse(false);
    take(connection.request(message(1, OBJECT), PATIENCE));
  }

  @Test
  void repliesInTheCallersOwnBuffersAreNotCounted() throws Exception {
    Messenger client = limited("client", new Recorder());
    Connection connection = client.connect(server(FlowControlTest::serveObject).address());
    try (DataBuffer buffer = client.allocate(OBJECT)) {
      List<CompletableFuture<RetainedMessage>> batch =
          range(TOO_MANY).stream()
              .map(_ -> connection.request(new Envelope(0), PATIENCE, buffer))
              .toList();
      await("the whole batch", () -> batch.stream().allMatch(CompletableFuture::isDone));
      batch.forEach(FlowControlTest::take);
    }
  }

  @Test
  void anAwaitedReplyPassesThoseThatNobodyHasAskedFor() throws Exception {
    Messenger server = server(FlowControlTest::serveObject);
    List<CompletableFuture<RetainedMessage>> batch =
        ask(limited("client", new Recorder()).connect(server.address()), TOO_MANY);
    awaitUnpulled(server);
    batch.reversed().forEach(FlowControlTest::take);
  }

  @Test
  void theSlowestOfABatchGetsThroughThoughBothEndsAreFullOfLaterReplies() throws Exception {
    Dispatcher firstIsSlow =
        (caller, request) -> {
          if (request.type() == 0) {
            repliers.add(request.replier());
          } else {
            serveObject(caller, request);
          }
        };
    Messenger server = limited("server", firstIsSlow);
    List<CompletableFuture<RetainedMessage>> batch =
        ask(limited("client", new Recorder()).connect(server.address()), 2 * TOO_MANY);
    await(
        "the server to fill",
        () -> server.dump().contains("the next one to be sent waits for room in memoryLimit"));
    CompletableFuture<Void> answer =
        async(() -> repliers.take().replyBlocking(message(0, OBJECT), PATIENCE));
    batch.forEach(FlowControlTest::take);
    answer.get();
  }

  /**
   * Three servers fill the limit with shards of reads that need a fourth, before the others begin.
   */
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void readsThatEachGatherFourOfSixShardsAllFinish(boolean behindALongPoll) throws Exception {
    int reads = fabric == Fabric.SOFT_ROCE ? 150 : 1000;
    CountDownLatch slowMayGo = new CountDownLatch(1);
    Messenger client = limited("client", new Recorder());
    List<Messenger> servers = new ArrayList<>();
    for (int i : range(6)) {
      Dispatcher shards =
          (_, request) -> {
            await("its turn", () -> i < 3 || slowMayGo.getCount() == 0);
            request.reply(message(request.type(), 10 * KIB));
          };
      servers.add(start(builder("server" + i, shards).dispatchOnVirtualThreads().bind(anyPort())));
    }
    List<Connection> connections =
        servers.stream().map(each -> client.connect(each.address())).toList();
    Connection polled = client.connect(server(new Recorder()).address());
    if (behindALongPoll) {
      var _ = polled.request(new Envelope(0), PATIENCE.multipliedBy(2));
    }
    List<CompletableFuture<Void>> all =
        range(reads).stream().map(type -> gather(connections, type, 4)).toList();
    // Only together are the three sure to fill the limit. The quickest may deliver all its shards.
    awaitUnpulled(servers.get(0), servers.get(1), servers.get(2));
    slowMayGo.countDown();
    all.forEach(CompletableFuture::join);
    polled.markDown();
  }

  private static CompletableFuture<Void> gather(List<Connection> from, int type, int needed) {
    CompletableFuture<Void> done = new CompletableFuture<>();
    List<RetainedMessage> shards = new ArrayList<>();
    for (var request : from.stream().map(each -> askUntilTaken(each, type)).toList()) {
      var _ = done.whenComplete((_, _) -> request.cancel(false));
      var _ =
          request.whenComplete(
              (shard, failure) -> {
                synchronized (shards) {
                  if (failure != null) {
                    done.completeExceptionally(failure);
                    return;
                  }
                  shards.add(shard);
                  if (done.isDone() || shards.size() == needed) {
                    shards.forEach(RetainedMessage::close);
                    shards.clear();
                    done.complete(null);
                  }
                }
              });
    }
    return done;
  }

  /**
   * Sends a refused request again, as the manual says. While the limit is full, a connection has
   * memory for only a few hundred requests, so a worker that loses its processor causes refusals.
   */
  private static CompletableFuture<RetainedMessage> askUntilTaken(Connection connection, int type) {
    AtomicReference<CompletableFuture<RetainedMessage>> last = new AtomicReference<>();
    await(
        "memory for a request",
        () -> {
          CompletableFuture<RetainedMessage> reply =
              connection.request(new Envelope(type), PATIENCE);
          last.set(reply);
          return !(reply.isCompletedExceptionally()
              && reply.exceptionNow() instanceof BackPressureException);
        });
    return last.get();
  }

  @Test
  void threadsThatKeepOneReplyWhileTheyWaitForAnotherAllFinish() throws Exception {
    Messenger server = server(FlowControlTest::serveObject);
    Connection connection = limited("client", new Recorder()).connect(server.address());
    List<CompletableFuture<RetainedMessage>> firsts = ask(connection, TOO_MANY);
    awaitUnpulled(server);
    List<CompletableFuture<Void>> readers =
        firsts.stream()
            .map(
                first ->
                    async(
                        () -> {
                          try (RetainedMessage _ = first.get()) {
                            take(connection.request(new Envelope(2), PATIENCE));
                          }
                        }))
            .toList();
    readers.forEach(CompletableFuture::join);
  }

  @Test
  void cancelledRepliesAreNotSentAndGiveTheirMemoryBack() throws Exception {
    Messenger server = server(FlowControlTest::serveObject);
    Messenger client = limited("client", new Recorder());
    Connection connection = client.connect(server.address());
    List<CompletableFuture<RetainedMessage>> batch = ask(connection, 2 * TOO_MANY);
    await("every answer", () -> count(server, Counter.BYTES_SENT) == 2L * TOO_MANY * OBJECT);
    awaitUnpulled(server);
    batch.stream().filter(each -> !each.cancel(false)).toList().forEach(FlowControlTest::take);
    await("the server's memory", () -> count(server, Counter.MEMORY_IN_USE) < MIB);
    assertThat(count(client, Counter.BYTES_RECEIVED)).isLessThan(2L * LIMIT);
    take(connection.request(new Envelope(0), PATIENCE));
  }

  @Test
  void requestsThatAreCancelledBeforeTheyLeaveGiveTheirMemoryBack() throws Exception {
    Faults faults = new Faults(1).refuse(true);
    Messenger client = start(builder("client", new Recorder(), faults));
    Connection connection = client.connect(server(new Recorder()).address());
    CompletableFuture<RetainedMessage> reply =
        connection.request(message(0, MIB), PATIENCE.multipliedBy(2));
    await("the request to be queued", () -> client.dump().contains("there is no link"));
    assertThat(count(client, Counter.MEMORY_IN_USE)).isGreaterThan(MIB / 2);
    reply.cancel(false);
    await("the memory", () -> count(client, Counter.MEMORY_IN_USE) < MIB / 2);
  }

  @Test
  @Tag("long")
  void answersForAPeerThatIsAwayExpireEvenIfTheyHadBegunToLeave() throws Exception {
    AtomicInteger pinned = new AtomicInteger();
    Faults faults = new Faults(1);
    Messenger server = server((_, request) -> repliers.add(request.replier()));
    Recorder atClient = new Recorder();
    Connection connection =
        start(builder("client", atClient, faults))
            .connect(server.address())
            .awaitConnected(PATIENCE);
    Duration timeout = Duration.ofSeconds(fabric == Fabric.SOFT_ROCE ? 10 : 2);
    List<CompletableFuture<RetainedMessage>> replies =
        range(3).stream().map(_ -> connection.request(new Envelope(0), timeout)).toList();
    await("the requests", () -> repliers.size() == 3);
    faults.refuse(true).breakAfter(100 * KIB);
    try (RegisteredMemory cache = server.register(Arena.ofAuto().allocate(MIB))) {
      for (Replier replier : repliers) {
        pinned.incrementAndGet();
        try (DataBuffer page = cache.slice(0, MIB, pinned::decrementAndGet)) {
          assertThat(replier.reply(new Envelope(0).share(page))).isEqualTo(SendResult.ACCEPTED);
        }
      }
      await("the pages", () -> pinned.get() == 0);
    }
    assertThat(replies).allMatch(CompletableFuture::isCompletedExceptionally);
    faults.refuse(false);
    repliers.clear();
    CompletableFuture<RetainedMessage> next = connection.request(new Envelope(0), PATIENCE);
    repliers.take().reply(message(1, 200 * KIB));
    take(next);
    assertThat(atClient.events).containsExactly("connected", "interrupted", "resumed");
  }

  @Test
  void aTimeOutAndTheDumpSayWhatACallWaitsForAndNothingIsLogged() throws Exception {
    Messenger server = server(FlowControlTest::serveObject);
    Messenger client = limited("client", new Recorder());
    Connection connection = client.connect(server.address()).awaitConnected(PATIENCE);
    try (Log log = new Log()) {
      List<CompletableFuture<RetainedMessage>> batch = ask(connection, TOO_MANY);
      await(
          "the last offer",
          () ->
              client
                  .dump()
                  .matches(
                      "(?s).*request 90, of depth 0, after \\d+ ms: 65568 bytes that the peer has offered wait for memory.*"));
      CompletableFuture<RetainedMessage> late =
          connection.request(
              new Envelope(0), Duration.ofSeconds(fabric == Fabric.SOFT_ROCE ? 8 : 1));
      await("the time-out", late::isDone);
      assertThat(late.exceptionNow())
          .isInstanceOf(TimeoutException.class)
          .hasMessageContainingAll(
              "that the peer has offered wait for memory", "received replies", "on account of");
      batch.forEach(FlowControlTest::take);
      assertThat(log.text()).isEmpty();
    }
  }

  @Test
  void bothEndsOfAStreamCanSendALargeMessageBeforeTheHandlerHasEvenTakenIt() throws Exception {
    Recorder atServer = Recorder.keeping();
    try (MessageStream caller =
        client(new Recorder())
            .connect(server(atServer).address())
            .openStream(new Envelope(0), PATIENCE)) {
      assertThat(caller.send(message(1, MIB))).isEqualTo(SendResult.ACCEPTED);
      assertThat(caller.send(message(2, 1))).isEqualTo(SendResult.BACK_PRESSURED);
      try (RetainedMessage opening = atServer.kept.take()) {
        MessageStream handler = opening.stream();
        assertThat(handler.send(message(3, MIB))).isEqualTo(SendResult.ACCEPTED);
        for (MessageStream end : List.of(caller, handler)) {
          try (RetainedMessage first = end.receive()) {
            assertThat(first.data().length() == MIB && isIntact(first)).isTrue();
          }
        }
      }
    }
  }

  @Test
  void streamsWhoseEndsBothSendAndThenReadGoOnWhileBothLimitsAreFull() throws Exception {
    Dispatcher echoing =
        (_, request) -> {
          try {
            takeTurns(request.stream());
            request.reply(new Envelope(0));
          } catch (IOException | TimeoutException | InterruptedException e) {
            request.fail(e.toString());
          }
        };
    Messenger server =
        start(
            builder("server", echoing).memoryLimit(LIMIT).dispatchConcurrently(64).bind(anyPort()));
    Connection connection = limited("client", new Recorder()).connect(server.address());
    try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
      List<Future<Void>> callers = new ArrayList<>();
      for (int _ : range(100)) {
        callers.add(
            threads.submit(
                () -> {
                  try (MessageStream stream =
                      connection.openStreamBlocking(new Envelope(0), PATIENCE)) {
                    takeTurns(stream);
                  }
                  return null;
                }));
      }
      assertThat(callers).allSatisfy(caller -> assertThat(caller).succeedsWithin(PATIENCE));
    }
  }

  private static void takeTurns(MessageStream stream)
      throws IOException, TimeoutException, InterruptedException {
    for (int turn : range(8)) {
      stream.sendBlocking(message(turn, OBJECT));
      try (RetainedMessage next = stream.receive()) {
        assertThat(next.type()).isEqualTo(turn);
      }
    }
  }

  @Test
  void aFirstMessageThatThePeerTurnsOutNotToTakeFailsOnlyItsStream() throws Exception {
    Faults faults = new Faults(1).refuse(true);
    Messenger server =
        start(
            builder("server", (_, opening) -> opening.stream())
                .maxMessageSize(MIB)
                .bind(anyPort()));
    Connection connection =
        start(builder("client", new Recorder(), faults)).connect(server.address());
    try (MessageStream stream = connection.openStream(new Envelope(0), PATIENCE)) {
      assertThat(stream.send(message(0, MIB + 1))).isEqualTo(SendResult.ACCEPTED);
      faults.refuse(false);
      assertThatThrownBy(stream::receive).hasMessageContaining("Raise maxMessageSize");
    }
    assertThat(connection.isOpen()).isTrue();
  }

  @Test
  void unreadStreamsKeepOutNeitherTheOneThatIsReadNorARequest() throws Exception {
    Dispatcher source =
        (_, request) -> {
          try {
            for (int piece = 0; request.isStream() && piece < 2; piece++) {
              request.stream().sendBlocking(message(piece, OBJECT));
            }
            request.reply(new Envelope(0));
          } catch (IOException | TimeoutException | InterruptedException e) {
            request.fail(e.toString());
          }
        };
    Messenger server =
        start(
            builder("server", source)
                .memoryLimit(LIMIT)
                .dispatchConcurrently(1024)
                .bind(anyPort()));
    Connection connection = limited("client", new Recorder()).connect(server.address());
    List<MessageStream> streams =
        range(TOO_MANY).stream()
            .map(_ -> connection.openStream(new Envelope(0), PATIENCE))
            .toList();
    awaitUnpulled(server);
    connection.requestBlocking(new Envelope(0), PATIENCE).close();
    for (int piece : range(2)) {
      for (MessageStream stream : streams.reversed()) {
        try (RetainedMessage next = stream.receive()) {
          assertThat(next.type()).isEqualTo(piece);
        }
      }
    }
    streams.forEach(MessageStream::close);
  }

  @Test
  void aThrottleCountsAStreamsMessagesAndNeverWaitsForItsOwnRequest() throws Exception {
    BlockingQueue<MessageStream> uploads = new LinkedBlockingQueue<>();
    Messenger server =
        start(
            builder("server", (_, opening) -> uploads.add(opening.stream()))
                .throttle(2 * OBJECT, 10)
                .bind(anyPort()));
    try (MessageStream caller =
        client(new Recorder()).connect(server.address()).openStream(new Envelope(0), PATIENCE)) {
      CompletableFuture<Void> sending =
          async(
              () -> {
                for (int piece : range(3)) {
                  caller.sendBlocking(message(piece, OBJECT));
                }
              });
      MessageStream upload = uploads.take();
      RetainedMessage first = upload.receive();
      try (RetainedMessage _ = upload.receive()) {
        CompletableFuture<Void> third = async(() -> upload.receive().close());
        await(
            "the throttle", () -> server.dump().contains("its next message waits for a throttle"));
        assertThat(third).isNotDone();
        first.close();
        third.get();
      }
      sending.get();
    }
  }

  @Test
  void aBlockedSenderDoesNotWaitBehindOneThatCannotRun() throws Exception {
    Faults faults = new Faults(1).refuse(true);
    Recorder atServer = new Recorder();
    Connection connection =
        start(builder("client", new Recorder(), faults))
            .connect(server(atServer).address(), Policy.losslessClient().withQueueLimit(128 * KIB));
    send(connection, 0, 128 * KIB);
    AtomicInteger tries = new AtomicInteger();
    Supplier<SendResult> stuckOnceWoken =
        () -> {
          await("the one behind it", () -> tries.get() == 0 || atServer.count.get() == 2);
          tries.incrementAndGet();
          return connection.send(message(2, 128 * KIB));
        };
    CompletableFuture<Void> first =
        async(() -> Internals.sendWithin(connection, PATIENCE, stuckOnceWoken));
    await("the first to wait", () -> connection.messenger().dump().contains("1 senders wait"));
    CompletableFuture<Void> second = async(() -> send(connection, 1, 128 * KIB));
    await("the second to wait", () -> connection.messenger().dump().contains("2 senders wait"));
    faults.refuse(false);
    CompletableFuture.allOf(first, second).get();
    assertThat(atServer.awaitTypes(3)).isEqualTo(range(3));
  }
}
