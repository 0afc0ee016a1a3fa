package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Requests whose replies are passed to a callback, and are valid only during it. */
@OnEveryFabric
class ReplyHandlerTest extends Rig {
  private final Outcomes outcomes = new Outcomes();

  /** Notes the type of each intact reply, and each failure. */
  private static final class Outcomes implements ReplyHandler {
    final BlockingQueue<Object> all = new LinkedBlockingQueue<>();

    @Override
    public void onReply(Connection connection, Message reply) {
      all.add(isIntact(reply) ? reply.type() : "damaged");
    }

    @Override
    public void onFailure(Connection connection, Exception cause) {
      all.add(cause);
    }
  }

  ReplyHandlerTest(Fabric fabric) {
    super(fabric);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void repliesOfEverySizeComeInOrderFromTheWorkerAndFromOtherThreads(boolean onExecutor)
      throws Exception {
    MessengerBuilder builder = builder("client", new Recorder());
    Connection connection =
        start(onExecutor ? builder.dispatchOnVirtualThreads() : builder)
            .connect(server(Recorder.echoing()).address());
    List<Integer> sizes = List.of(0, 64, 5000, 300_000);
    Runnable callAll =
        () -> sizes.forEach(size -> connection.call(message(size, size), PATIENCE, outcomes));
    for (int round : range(4)) {
      if (round % 2 == 0) {
        callAll.run();
      } else {
        connection.execute(callAll);
      }
      for (int size : sizes) {
        assertThat(outcomes.all.take()).isEqualTo(size);
      }
    }
    assertThat(Internals.pendingRequests(connection)).isZero();
  }

  @Test
  void aReplyIsValidOnlyDuringItsCallbackUnlessItIsRetained() throws Exception {
    BlockingQueue<Message> seen = new LinkedBlockingQueue<>();
    Connection connection = client(new Recorder()).connect(server(Recorder.echoing()).address());
    connection.call(
        message(1, 100_000),
        PATIENCE,
        new ReplyHandler() {
          @Override
          public void onReply(Connection from, Message reply) {
            seen.addAll(List.of(reply, reply.retain()));
            throw new IllegalStateException("on purpose");
          }

          @Override
          public void onFailure(Connection from, Exception cause) {
            outcomes.all.add(cause);
          }
        });
    assertThatThrownBy(seen.take()::type).isInstanceOf(IllegalStateException.class);
    try (RetainedMessage kept = (RetainedMessage) seen.take()) {
      assertThat(isIntact(kept)).isTrue();
    }
    connection.call(message(2, 10), PATIENCE, outcomes);
    assertThat(outcomes.all.take()).isEqualTo(2);
  }

  @Test
  void eachKindOfFailureIsToldOnceAndALateReplyIsDropped() throws Exception {
    Recorder atServer = Recorder.keeping();
    Connection connection =
        client(new Recorder()).connect(server(atServer).address()).awaitConnected(PATIENCE);
    connection.call(message(1, 10), PATIENCE, outcomes);
    try (RetainedMessage request = atServer.kept.take()) {
      request.fail("no");
    }
    assertThat(((RequestFailedException) outcomes.all.take()).reason()).isEqualTo("no");

    connection.call(message(2, 10), Duration.ofSeconds(1), outcomes);
    assertThat(outcomes.all.take()).isInstanceOf(TimeoutException.class);
    connection.call(message(3, 10), PATIENCE, outcomes);
    await("the third", () -> atServer.types().contains(3));
    atServer.kept.stream()
        .filter(each -> each.type() == 2)
        .forEach(late -> late.reply(message(2, 10)));
    connection.markDown();
    assertThat(outcomes.all.take()).isInstanceOf(IOException.class);
    assertThat(connection.call(message(4, 10), PATIENCE, outcomes)).isEqualTo(SendResult.CLOSED);
    connection.messenger().close();
    assertThat(outcomes.all).isEmpty();
  }

  @Test
  void itIsPushedBackAtMaxPendingRequests() throws Exception {
    Recorder atServer = Recorder.keeping();
    Connection connection =
        start(builder("client", new Recorder()).maxPendingRequests(1))
            .connect(server(atServer).address());
    connection.call(message(1, 10), PATIENCE, outcomes);
    try (RetainedMessage request = atServer.kept.take()) {
      assertThat(connection.call(message(2, 10), PATIENCE, outcomes))
          .isEqualTo(SendResult.BACK_PRESSURED);
      request.reply(message(1, 10));
    }
    assertThat(outcomes.all.take()).isEqualTo(1);
    assertThat(connection.call(message(3, 10), PATIENCE, outcomes)).isEqualTo(SendResult.ACCEPTED);
    connection.markDown();
  }
}
