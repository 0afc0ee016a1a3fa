package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.Personality;
import org.cuttle.transport.fault.Faults;
import org.cuttle.transport.memory.InMemoryNetwork;
import org.junit.jupiter.api.Test;

@OnEveryFabric
class StreamTest extends Rig {
  private interface Handler {
    void handle(Message request, MessageStream stream) throws Exception;
  }

  private final Recorder atClient = new Recorder();
  private final BlockingQueue<Exception> handlerFailures = new LinkedBlockingQueue<>();

  StreamTest(Fabric fabric) {
    super(fabric);
  }

  private Dispatcher blocking(Handler handler) {
    return (_, request) -> {
      try {
        handler.handle(request, request.stream());
      } catch (Exception e) {
        handlerFailures.add(e);
      }
    };
  }

  private Messenger serve(Handler handler) throws IOException {
    return start(builder("server", blocking(handler)).dispatchConcurrently(16).bind(anyPort()));
  }

  private static void echo(Message request, MessageStream stream) throws Exception {
    for (RetainedMessage next; (next = stream.receive()) != null; ) {
      try (RetainedMessage message = next) {
        stream.sendBlocking(Envelope.of(message));
      }
    }
    request.reply(message(-1, 10));
  }

  private static int nextType(MessageStream stream) throws Exception {
    try (RetainedMessage message = stream.receive()) {
      assertThat(isIntact(message)).isTrue();
      return message.type();
    }
  }

  private static void converse(Connection connection, int count) throws Exception {
    try (MessageStream stream = connection.openStream(new Envelope(0), PATIENCE)) {
      CompletableFuture<Void> sending =
          async(
              () -> {
                for (int type = 0; type < count; type++) {
                  stream.sendBlocking(
                      message(type, type % 25 == 0 ? 300_000 : type % 5 * 700)
                          .deadline(Duration.ZERO));
                }
                stream.finish();
              });
      for (int type = 0; type < count; type++) {
        assertThat(nextType(stream)).isEqualTo(type);
      }
      assertThat(nextType(stream)).as("the reply").isEqualTo(-1);
      assertThat(stream.receive()).isNull();
      assertThat(stream.isFinished()).isTrue();
      sending.get();
    }
  }

  @Test
  void messagesGoBothWaysInOrderThroughBrokenLinks() throws Exception {
    Faults faults = new Faults(1);
    Connection connection =
        start(builder("client", atClient, faults))
            .connect(serve(StreamTest::echo).address())
            .awaitConnected(PATIENCE);
    faults.breakAfter(400_000);
    converse(connection, 100);
    assertThat(connection.reconnects()).isPositive();
    assertThat(handlerFailures).isEmpty();
  }

  @Test
  void aFailureComesAfterTheMessagesBeforeItAndStopsTheSender() throws Exception {
    Messenger server =
        serve(
            (request, stream) -> {
              stream.sendBlocking(message(1, 10));
              request.fail(7, "full");
            });
    try (MessageStream stream =
        client(atClient).connect(server.address()).openStreamBlocking(new Envelope(0), PATIENCE)) {
      assertThatThrownBy(
              () -> {
                for (int i = 0; i < 100; i++) {
                  stream.sendBlocking(message(i, 100_000));
                }
              })
          .isInstanceOf(RequestFailedException.class);
      assertThat(stream.send(message(1, 1))).isEqualTo(SendResult.CLOSED);
      assertThat(nextType(stream)).isEqualTo(1);
      assertThat(assertThrows(RequestFailedException.class, stream::receive).code()).isEqualTo(7);
      assertThat(stream.isFinished()).isFalse();
    }
  }

  @Test
  void closingEitherEndOrLosingTheSessionEndsTheOthersWait() throws Exception {
    Messenger server =
        serve(
            (request, stream) -> {
              stream.sendBlocking(message(1, 10));
              if (request.type() == 1) {
                stream.close();
              } else {
                echo(request, stream);
              }
            });
    Connection connection = client(atClient).connect(server.address());
    try (MessageStream stream = connection.openStream(new Envelope(0), PATIENCE)) {
      nextType(stream);
    }
    assertThat(handlerFailures.take()).hasMessageContaining("cancelled by 'client'");
    try (MessageStream stream = connection.openStream(new Envelope(1), PATIENCE)) {
      nextType(stream);
      assertThatThrownBy(stream::receive).hasMessageContaining("its handler closed the stream");
    }
    try (MessageStream stream = connection.openStream(new Envelope(0), PATIENCE)) {
      nextType(stream);
      connection.markDown();
      assertThat(Fate.of(assertThrows(IOException.class, stream::receive))).isEqualTo(Fate.UNKNOWN);
    }
    assertThat(handlerFailures.take()).hasMessageContaining("'client'");
  }

  @Test
  void thousandsUseOneConnectionByCallbacksAndThoseThatAreNeverReadHoldUpNone() throws Exception {
    int count = fabric == Fabric.SOFT_ROCE ? 1000 : 10_000;
    AtomicInteger accepted = new AtomicInteger();
    AtomicLong unread = new AtomicLong();
    Envelope large = message(1, MIB);
    Envelope small = message(2, 1000);
    Messenger server =
        server(
            (_, request) -> {
              MessageStream stream = request.stream();
              accepted.incrementAndGet();
              if (request.type() > 0) {
                Envelope next = request.type() == 1 ? large : small;
                stream.onReady(
                    () -> {
                      while (stream.send(next) == SendResult.ACCEPTED
                          || stream.send(small) == SendResult.ACCEPTED) {
                        unread.incrementAndGet();
                      }
                    });
              } else {
                stream.onReady(() -> answerOnce(stream));
              }
            });
    Messenger client = client(atClient);
    Connection connection = client.connect(server.address());
    List<MessageStream> streams = new ArrayList<>();
    while (streams.size() < count) {
      streams.add(connection.openStreamBlocking(new Envelope(0), PATIENCE));
    }
    await("all to be open", () -> accepted.get() == count);
    await(
        "their buffers to come back",
        () -> count(client, Counter.BLOCKS_IN_USE) + count(server, Counter.BLOCKS_IN_USE) < 10);

    List<MessageStream> stalled =
        range(20).stream()
            .map(i -> connection.openStream(new Envelope(1 + i % 2), PATIENCE))
            .toList();
    // Half of them get one large message, and the others get eleven small ones.
    int allowed = 10 + 10 * 11;
    await("those to fill", () -> unread.get() == allowed);
    for (int i = 0; i < count; i++) {
      streams.get(i).sendBlocking(message(i, 100));
    }
    for (int i = 0; i < count; i++) {
      try (MessageStream stream = streams.get(i)) {
        assertThat(nextType(stream)).isEqualTo(i);
        assertThat(stream.receive()).isNull();
      }
    }
    assertThat(unread).as("each has its first message, or its first 16 KiB").hasValue(allowed);
    stalled.forEach(MessageStream::close);
  }

  private void answerOnce(MessageStream stream) {
    try (RetainedMessage message = stream.poll()) {
      if (message != null) {
        stream.send(Envelope.of(message));
        stream.finish();
      }
    } catch (IOException | TimeoutException hasBeenAnswered) {
      // The end of the call is announced too.
    }
  }

  @Test
  void streamsTakeTurnsAtAFullQueue() throws Exception {
    Policy small = Policy.losslessClient().withQueueLimit(128 * KIB);
    Connection connection = client(atClient).connect(serve(StreamTest::echo).address(), small);
    for (CompletableFuture<Void> each :
        range(6).stream().map(_ -> async(() -> converse(connection, 26))).toList()) {
      each.get();
    }
  }

  @Test
  void sharedDataIsNotCopied() throws Exception {
    Messenger server =
        serve(
            (_, stream) -> {
              for (RetainedMessage next; (next = stream.receive()) != null; ) {
                next.close();
              }
              stream.finish();
            });
    Messenger client = client(atClient);
    try (DataBuffer buffer = client.allocate(MIB);
        MessageStream stream =
            client.connect(server.address()).openStream(new Envelope(0), PATIENCE)) {
      for (int i = 0; i < 4; i++) {
        stream.sendBlocking(new Envelope(i).share(buffer));
      }
      stream.finish();
      assertThat(stream.receive()).isNull();
    }
    assertThat(count(server, Counter.BYTES_RECEIVED)).isEqualTo(4 * MIB);
    assertThat(count(client, Counter.BYTES_COPIED) == 0)
        .as("nothing was copied")
        .isEqualTo(sparesCopies());
    if (fabric.isRdma() && !tls && Personality.CHOSEN.hasMemoryWindows()) {
      assertThat(count(client, Counter.BYTES_ONE_SIDED)).isEqualTo(4 * MIB);
      assertThat(count(server, Counter.BYTES_COPIED)).isZero();
    }
  }

  @Test
  void aPeerMayHaveOnlySoManyOpen() throws Exception {
    Messenger server =
        start(
            builder("server", blocking(StreamTest::echo))
                .dispatchConcurrently(16)
                .maxPendingRequests(1)
                .bind(anyPort()));
    Connection connection = client(atClient).connect(server.address());
    try (MessageStream first = connection.openStream(new Envelope(0), PATIENCE)) {
      first.sendBlocking(message(1, 1));
      assertThat(nextType(first)).isEqualTo(1);
      try (MessageStream second = connection.openStream(new Envelope(0), PATIENCE)) {
        assertThatThrownBy(second::receive)
            .hasMessageContaining("maxPendingRequests is reached, at 1");
      }
      first.sendBlocking(message(2, 1));
      assertThat(nextType(first)).isEqualTo(2);
    }
  }

  @Test
  void aStreamGoesOnOverAnotherTransport() throws Exception {
    Faults faults = new Faults(1);
    InMemoryNetwork other = new InMemoryNetwork(fabric.isTcp() ? "rdma" : "tcp", 1, 64 * KIB);
    Messenger server =
        start(
            builder("server", blocking(StreamTest::echo))
                .transport(other)
                .dispatchConcurrently(1)
                .bind(new Address("", fabric.host(), 0)));
    Connection connection =
        start(builder("client", atClient, faults).transport(other)).connect(server.address());
    await(
        "the better transport", () -> connection.transport().equals(Optional.of(fabric.scheme())));
    faults.refuse(true).breakAfter(400_000);
    converse(connection, 100);
    assertThat(connection.transport()).contains(other.scheme());
  }
}
