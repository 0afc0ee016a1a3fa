package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Named.named;

import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.cuttle.metrics.Counter;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Replies that are never closed. The release sits above the transport, so TCP serves for all. */
class LostReplyTest extends Rig {
  private static final int SIZE = 100_000;

  private Messenger client;

  LostReplyTest() {
    super(Fabric.TCP);
  }

  @ParameterizedTest
  @ValueSource(ints = {5000, SIZE, 8 * MIB})
  void aReplyThatWasReadAndDroppedGivesItsMemoryBack(int size) throws Exception {
    Connection connection = connect(false);
    assertThat(ask(connection, size).data().toArray()).isEqualTo(payload(size, size));
    assertThat(ask(connection, size).data().checksum()).isNotZero();
    awaitBlocks(0);
  }

  @Test
  void aReplyThatACancelledStageNeverSawIsReleasedWhileTheStageIsKept() throws Exception {
    Connection connection = connect(false);
    CompletableFuture<Void> stage =
        awaitDone(connection.request(new Envelope(SIZE), PATIENCE))
            .thenAcceptBoth(new CompletableFuture<>(), (reply, _) -> reply.close());
    stage.cancel(false);
    awaitBlocks(0);
    assertThat(stage).isCancelled();
  }

  @Test
  void aLostReplyLetsGoOfTheCallersBuffer() throws Exception {
    Connection connection = connect(false);
    try (DataBuffer buffer = client.allocate(SIZE)) {
      assertThat(connection.request(new Envelope(SIZE), PATIENCE, buffer).get().type())
          .isEqualTo(SIZE);
    }
    awaitBlocks(0);
  }

  @Test
  void aLostMessageOfAStreamGivesItsMemoryBack() throws Exception {
    try (MessageStream stream = connect(false).openStream(new Envelope(5000), PATIENCE)) {
      assertThat(stream.receive().data().length()).isEqualTo(5000);
    }
    awaitBlocks(0);
  }

  @Test
  void leakDetectionStillReportsALostReply() throws Exception {
    Connection connection = connect(true);
    ask(connection, SIZE).close();
    ask(connection, SIZE);
    awaitBlocks(0);
    collectUntil("the report", () -> count(client, Counter.LEAKS) > 0);
    assertThat(count(client, Counter.LEAKS)).isOne();
  }

  @Test
  void closedAndLostHandlesTakeNothingFromOneThatIsKept() throws Exception {
    Connection connection = connect(false);
    try (RetainedMessage kept = ask(connection, SIZE).retain()) {
      kept.retain().close();
      kept.retain();
      assertOneBlockOutlastsOthers(connection);
      assertThat(kept.data().toArray()).isEqualTo(payload(SIZE, SIZE));
    }
    awaitBlocks(0);
  }

  @Test
  void aPayloadKeepsItsReply() throws Exception {
    Connection connection = connect(false);
    Payload data = ask(connection, SIZE).data();
    assertOneBlockOutlastsOthers(connection);
    assertThat(data.toArray()).isEqualTo(payload(SIZE, SIZE));
    data = null;
    awaitBlocks(0);
  }

  @Test
  void thousandsOfLostRepliesAreReleasedWhileTheConnectionIsOpen() throws Exception {
    Connection connection = connect(false);
    List<RetainedMessage> replies = new ArrayList<>();
    for (int i = 0; i < 3000; i++) {
      replies.add(ask(connection, 2000));
    }
    replies.subList(0, 1500).forEach(RetainedMessage::close);
    assertThat(blocks()).isGreaterThanOrEqualTo(1500);
    replies.clear();
    collectUntil("the blocks, while the connection is open", () -> blocks() < 10);
    awaitBlocks(0);
  }

  static List<Named<Consumer<Payload>>> escapes() {
    return List.of(
        named("asByteBuffer", Payload::asByteBuffer),
        named("asSegment", Payload::asSegment),
        named("an envelope", data -> new Envelope(0).data(data)));
  }

  /** The reply's memory never comes back, so the rig does not check this client. */
  @ParameterizedTest
  @MethodSource("escapes")
  void bytesThatMayStillBeInUseAreNotReleased(Consumer<Payload> escape) throws Exception {
    try (Messenger untracked = builder("client", new Recorder()).start()) {
      Connection connection = connectFrom(untracked);
      RetainedMessage reply = ask(connection, SIZE);
      ByteBuffer view;
      try (RetainedMessage other = reply.retain()) {
        view = other.data().asByteBuffer();
      }
      escape.accept(reply.data());
      WeakReference<?> lost = new WeakReference<>(reply);
      reply = null;
      collectUntil("the reply to be collected", () -> lost.refersTo(null));
      assertOneBlockOutlastsOthers(connection);
      assertThat(view).isEqualTo(ByteBuffer.wrap(payload(SIZE, SIZE)));
    }
  }

  /**
   * Loses some more replies, and closes the client. A block that had been released too early would
   * have gone to one of those replies, and so would show other bytes.
   */
  private void assertOneBlockOutlastsOthers(Connection connection) throws Exception {
    for (int round = 0; round < 3; round++) {
      WeakReference<?> other = new WeakReference<>(ask(connection, SIZE + 1));
      collectUntil("another reply to be collected", () -> other.refersTo(null));
    }
    awaitBlocks(1);
  }

  /** An open messenger keeps a few blocks of its own, so the count is exact only after a close. */
  private void awaitBlocks(int expected) {
    client.close();
    collectUntil("lost replies to be released", () -> blocks() <= expected);
    assertThat(blocks()).isEqualTo(expected);
  }

  private Connection connect(boolean leakDetection) throws Exception {
    return connectFrom(start(builder("client", new Recorder()).leakDetection(leakDetection)));
  }

  private Connection connectFrom(Messenger from) throws Exception {
    client = from;
    return client.connect(server(LostReplyTest::answer).address());
  }

  private long blocks() {
    return count(client, Counter.BLOCKS_IN_USE);
  }

  /** A request's type is the size that it asks for. */
  private static void answer(Connection connection, Message request) {
    Envelope answer = message(request.type(), request.type());
    if (request.isStream()) {
      assertThat(request.stream().send(answer)).isEqualTo(SendResult.ACCEPTED);
    } else {
      request.reply(answer);
    }
  }

  private static RetainedMessage ask(Connection connection, int size) throws Exception {
    return connection.requestBlocking(new Envelope(size), PATIENCE);
  }

  private static <T> CompletableFuture<T> awaitDone(CompletableFuture<T> future) {
    await("the reply", future::isDone);
    return future;
  }

  private static void collectUntil(String what, BooleanSupplier condition) {
    await(
        what,
        () -> {
          System.gc();
          return condition.getAsBoolean();
        });
  }
}
