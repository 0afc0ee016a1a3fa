package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Test;

/** Waiting for the first few of several replies. No transport matters to that. */
class QuorumTest extends Rig {
  private static final int ANSWER = 1;
  private static final int FAIL = 2;
  private static final int KEEP = 3;

  private final Recorder keeper = Recorder.keeping();
  private final List<CompletableFuture<RetainedMessage>> asked = new ArrayList<>();

  QuorumTest() {
    super(Fabric.TCP);
  }

  private Connection connect() throws IOException {
    Dispatcher handler =
        (connection, request) -> {
          switch (request.type()) {
            case ANSWER -> request.reply(new Envelope(ANSWER));
            case FAIL -> request.fail(7, "no such shard");
            default -> keeper.onMessage(connection, request);
          }
        };
    return client(new Recorder()).connect(server(handler).address());
  }

  private void ask(Quorum quorum, Connection connection, int... types) {
    for (int type : types) {
      quorum.add(
          timeLeft -> {
            asked.add(connection.request(new Envelope(type), timeLeft));
            return asked.getLast();
          });
    }
  }

  @Test
  void aReadReturnsTheFirstRepliesByTheirNumbersAndCancelsTheRest() throws Exception {
    RetainedMessage reply;
    try (Quorum read = Quorum.forRead(2, PATIENCE)) {
      ask(read, connect(), KEEP, ANSWER, FAIL, ANSWER);
      assertThat(read.get()).containsOnlyKeys(1, 3);
      assertThat(asked.getFirst()).isCancelled();
      reply = read.get().get(3);
      assertThat(reply.type()).isEqualTo(ANSWER);
    }
    assertThatThrownBy(reply::type).isInstanceOf(IllegalStateException.class);
    try (RetainedMessage slow = keeper.kept.take()) {
      await("the cancel", slow::isCancelled);
    }
  }

  @Test
  void aWriteLetsTheRestFinishAndClosesTheirReplies() throws Exception {
    try (Quorum write = Quorum.forWrite(1, PATIENCE)) {
      ask(write, connect(), KEEP, ANSWER);
      assertThat(write.get()).containsOnlyKeys(1);
    }
    try (RetainedMessage slow = keeper.kept.take()) {
      assertThat(slow.reply(new Envelope(ANSWER))).isEqualTo(SendResult.ACCEPTED);
    }
    RetainedMessage late = asked.getFirst().get();
    await("the late reply to be closed", () -> isClosed(late));
  }

  @Test
  void awaitReturnsAsSoonAsAnotherPeerMustBeAsked() throws Exception {
    Connection connection = connect();
    Duration forEver = Duration.ofDays(1);
    try (Quorum read = Quorum.forRead(2, PATIENCE)) {
      ask(read, connection, ANSWER);
      assertThat(read.await(forEver)).as("with too few requests").isFalse();
      ask(read, connection, FAIL);
      assertThat(read.await(forEver)).as("after a failure").isFalse();
      ask(read, connection, KEEP);
      assertThat(read.await(Duration.ofMillis(1))).as("with a slow peer").isFalse();
      ask(read, connection, ANSWER);
      assertThat(read.await(forEver)).isTrue();
    }
    keeper.kept.take().close();
  }

  @Test
  void getFailsWithEveryCauseOnceTooFewRequestsAreLeft() throws Exception {
    try (Quorum read = Quorum.forRead(2, PATIENCE)) {
      ask(read, connect(), KEEP, FAIL, FAIL);
      assertThatThrownBy(read::get)
          .hasMessageContainingAll("A quorum of 2", "2 of its 3 requests", "no such shard")
          .satisfies(
              failure -> {
                assertThat(failure.getSuppressed()).hasSize(1);
                assertThat(FailureKind.of(failure)).isEqualTo(FailureKind.HANDLER_FAILED);
                assertThat(Fate.of(failure)).isEqualTo(Fate.UNKNOWN);
              });
    }
    keeper.kept.take().close();
  }

  /** Returns a connection with no link, whose queue is full until the faults let it dial. */
  private Connection full(Faults faults) throws IOException {
    Connection connection =
        start(builder("client", new Recorder(), faults.refuse(true)))
            .connect(
                server(Recorder.echoing()).address(),
                Policy.losslessClient().withQueueLimit(128 * 1024));
    assertThat(connection.send(message(0, 128 * 1024))).isEqualTo(SendResult.ACCEPTED);
    return connection;
  }

  @Test
  void aRequestWaitsForRoomAndIsMadeAgain() throws Exception {
    Faults faults = new Faults(1);
    try (Quorum write = Quorum.forWrite(2, PATIENCE)) {
      ask(write, full(faults), ANSWER);
      ask(write, connect(), ANSWER);
      assertThat(write.await(Duration.ofMillis(1))).isFalse();
      faults.refuse(false);
      assertThat(write.get()).containsOnlyKeys(0, 1);
    }
  }

  @Test
  void aFullQueueHoldsUpNoOtherPeerAndFailsOnlyAtTheTimeOut() throws Exception {
    Faults faults = new Faults(1);
    Connection full = full(faults);
    try (Quorum write = Quorum.forWrite(1, PATIENCE)) {
      ask(write, full, ANSWER);
      ask(write, connect(), ANSWER);
      assertThat(write.get()).containsOnlyKeys(1);
    }
    try (Quorum write = Quorum.forWrite(1, Duration.ofMillis(20))) {
      ask(write, full, ANSWER);
      assertThatThrownBy(write::get).hasCauseInstanceOf(BackPressureException.class);
    }
    full.markDown();
  }

  @Test
  void aWriteQueuesItsRequestForAPeerThatIsOnlyBehind() throws Exception {
    Recorder behind = Recorder.echoing();
    Connection connection =
        client(new Recorder())
            .connect(server(behind).address(), Policy.losslessClient().withQueueLimit(128 * 1024))
            .awaitConnected(PATIENCE);
    // The worker is held up, so the queue stays full until the quorum has been reached.
    CompletableFuture<Boolean> reached = new CompletableFuture<>();
    connection.execute(reached::join);
    try (Quorum write = Quorum.forWrite(1, PATIENCE)) {
      assertThat(connection.send(message(0, 128 * 1024))).isEqualTo(SendResult.ACCEPTED);
      ask(write, connection, ANSWER);
      ask(write, connect(), ANSWER);
      assertThat(write.await(PATIENCE)).isTrue();
      assertThat(asked.getFirst()).isCompletedExceptionally();
      reached.complete(true);
      assertThat(write.get()).containsOnlyKeys(1);
    } finally {
      reached.complete(true);
    }
    assertThat(behind.awaitTypes(2)).containsExactly(0, ANSWER);
  }

  @Test
  void aWorkerMayNotWaitForAQuorum() throws Exception {
    Connection connection = connect();
    try (Quorum read = Quorum.forRead(1, PATIENCE)) {
      ask(read, connection, KEEP);
      CompletableFuture<Boolean> waited =
          CompletableFuture.supplyAsync(
              () -> {
                try {
                  return read.await(PATIENCE);
                } catch (InterruptedException e) {
                  throw new AssertionError(e);
                }
              },
              connection::execute);
      assertThatThrownBy(waited::get).hasCauseInstanceOf(IllegalStateException.class);
      keeper.kept.take().close();
    }
  }

  private static boolean isClosed(Message message) {
    try {
      message.type();
      return false;
    } catch (IllegalStateException e) {
      return true;
    }
  }
}
