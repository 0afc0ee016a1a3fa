package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.Test;

@OnEveryFabric
class DrainTest extends Rig {
  private final Recorder atServer = Recorder.keeping();
  private final Recorder atClient = new Recorder();

  DrainTest(Fabric fabric) {
    super(fabric);
  }

  /** Those that come before the drain has begun are cancelled. */
  private static Throwable awaitRefusal(Connection connection) throws Exception {
    while (true) {
      Throwable failure =
          CallTest.failureOf(connection.request(message(9, 10), Duration.ofMillis(20)));
      if (!(failure instanceof TimeoutException)) {
        return failure;
      }
    }
  }

  @Test
  void itFinishesTheCallsThatItHasAndNewOnesFailAsSafeToRetryUntilItIsBack() throws Exception {
    Messenger server = server(atServer);
    Messenger client = client(atClient);
    Connection connection = client.connect(server.address());
    CompletableFuture<RetainedMessage> reply = connection.request(message(1, 10), PATIENCE);
    try (MessageStream stream = connection.openStream(message(2, 0), PATIENCE);
        RetainedMessage request = atServer.kept.take();
        RetainedMessage opener = atServer.kept.take()) {
      CompletableFuture<Void> drain = async(() -> server.drain(Duration.ofHours(1)));
      Throwable refusal = awaitRefusal(connection);
      Throwable newcomers =
          CallTest.failureOf(client.connect(server.address()).request(message(3, 10), PATIENCE));
      assertThat(List.of(refusal, newcomers))
          .allSatisfy(
              failure -> {
                assertThat(failure).hasMessageContaining("it is draining");
                assertThat(Fate.of(failure)).isEqualTo(Fate.NEVER_SENT);
              });
      assertThat(fateOf(connection, 4, 10)).as("a plain message").isEqualTo(Fate.ACKNOWLEDGED);
      request.reply(new Envelope(0));
      reply.get().close();
      assertThat(drain).isNotDone();
      opener.stream().finish();
      assertThat(stream.receive()).isNull();
      drain.get();
    }
    assertThat(atServer.types()).doesNotContain(3);
    assertThat(Fate.of(awaitRefusal(connection))).isEqualTo(Fate.NEVER_SENT);

    start(builder("server", Recorder.echoing()).bind(server.address()));
    atClient.awaitEvents("remote reset", 2);
    connection.requestBlocking(message(5, 10), PATIENCE).close();
  }

  @Test
  void atItsTimeOutItClosesAndCallersLearnAtOnce() throws Exception {
    Messenger server = server(atServer);
    Connection connection = client(atClient).connect(server.address());
    CompletableFuture<RetainedMessage> reply =
        connection.request(message(1, 10), Duration.ofHours(1));
    atServer.awaitTypes(1);
    server.drain(Duration.ofMillis(20));
    assertThat(CallTest.failureOf(reply))
        .hasMessageContaining("it has shut down")
        .extracting(Fate::of)
        .isEqualTo(Fate.UNKNOWN);

    CompletableFuture<Exception> failure = new CompletableFuture<>();
    connection.call(
        message(2, 10),
        Duration.ofHours(1),
        new ReplyHandler() {
          @Override
          public void onReply(Connection from, Message answer) {}

          @Override
          public void onFailure(Connection from, Exception cause) {
            failure.complete(cause);
          }
        });
    assertThat(failure.get())
        .hasMessageContaining("it has shut down")
        .extracting(Fate::of)
        .isEqualTo(Fate.NEVER_SENT);
    assertThat(connection.isOpen()).isTrue();
  }
}
