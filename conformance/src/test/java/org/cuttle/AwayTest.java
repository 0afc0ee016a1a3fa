package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.cuttle.CallTest.failureOf;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.cuttle.Connection.State;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Test;

@OnEveryFabric
class AwayTest extends Rig {
  private static final Duration NEVER = Duration.ofDays(1);

  private final Recorder atServer = new Recorder();
  private final Recorder atClient = new Recorder();
  private final Faults faults = new Faults(1);

  AwayTest(Fabric fabric) {
    super(fabric);
  }

  private static void assertFailed(Throwable failure, FailureKind kind, Fate fate) {
    assertThat(List.of(FailureKind.of(failure), Fate.of(failure)))
        .as("%s", failure)
        .containsExactly(kind, fate);
  }

  private Connection connectTo(Messenger server) throws Exception {
    return start(builder("client", atClient, faults))
        .connect(server.address())
        .awaitConnected(PATIENCE);
  }

  @Test
  void everyWayOfCallingFailsAtOnceWhileThePeerIsAwayAndOtherRequestsWait() throws Exception {
    Connection connection = connectTo(server(atServer));
    CompletableFuture<RetainedMessage> hasLeft =
        connection.request(message(1, 10).failFast(), NEVER);
    atServer.awaitTypes(1);
    faults.refuse(true).breakAll();
    assertFailed(failureOf(hasLeft), FailureKind.PEER_AWAY, Fate.UNKNOWN);
    assertThat(connection.state()).isEqualTo(State.WAITING);

    Envelope request = message(2, 10).failFast();
    CompletableFuture<RetainedMessage> future = connection.request(request, NEVER);
    assertThat(future).isDone();
    CompletableFuture<RetainedMessage> called = new CompletableFuture<>();
    connection.call(
        request,
        NEVER,
        new ReplyHandler() {
          @Override
          public void onReply(Connection from, Message reply) {
            called.complete(null);
          }

          @Override
          public void onFailure(Connection from, Exception cause) {
            called.completeExceptionally(cause);
          }
        });
    try (MessageStream stream = connection.openStream(request, NEVER)) {
      for (Throwable failure :
          List.of(
              failureOf(future),
              failureOf(called),
              catchThrowable(stream::receive),
              catchThrowable(() -> connection.requestBlocking(request, NEVER)))) {
        assertFailed(failure, FailureKind.PEER_AWAY, Fate.NEVER_SENT);
        assertThat(failure).hasMessageContaining("'server'").hasMessageContaining("is away");
      }
    }
    assertThatThrownBy(() -> connection.awaitConnected(Duration.ofMillis(1)))
        .hasMessageContaining("Cannot connect");

    CompletableFuture<RetainedMessage> patient = connection.request(request.clear().type(3), NEVER);
    faults.refuse(false);
    assertThat(connection.awaitConnected(PATIENCE).state()).isEqualTo(State.LINKED);
    CompletableFuture<RetainedMessage> afterwards =
        connection.request(message(4, 10).failFast(), NEVER);
    assertThat(atServer.awaitTypes(3)).containsExactly(1, 3, 4);
    assertThat(List.of(patient, afterwards)).noneMatch(CompletableFuture::isDone);
    connection.markDown();
  }

  @Test
  void aThreadThatWaitsForRoomIsWokenWhenThePeerGoesAway() throws Exception {
    Messenger server = server(atServer);
    Connection connection = connectTo(server);
    try (var _ = holdWorker(atServer.awaitAccepted())) {
      await(
          "a full queue",
          () -> connection.send(message(1, MIB), _ -> {}) == SendResult.BACK_PRESSURED);
      CompletableFuture<Void> caller =
          async(() -> connection.requestBlocking(message(2, MIB).failFast(), NEVER).close());
      await(
          "the caller to wait",
          () ->
              connection.messenger().dump().contains("1 senders wait")
                  || connection.messenger().dump().contains("1 requests wait"));
      faults.refuse(true).breakAll();
      assertFailed(catchThrowable(caller::get), FailureKind.PEER_AWAY, Fate.NEVER_SENT);
    }
    connection.markDown();
  }

  @Test
  void aDeadAddressFailsFastFromItsFirstDial() throws Exception {
    Messenger server = server(atServer);
    Address address = server.address();
    server.close();
    Connection connection = client(atClient).connect(address);
    assertFailed(
        failureOf(connection.request(message(1, 10).failFast(), NEVER)),
        FailureKind.PEER_AWAY,
        Fate.NEVER_SENT);
    assertThat(connection.state()).isEqualTo(State.CONNECTING);
    connection.markDown();
  }

  @Test
  void aPeerThatDrainsIsAnnouncedAndThenCountsAsAway() throws Exception {
    Recorder keeper = Recorder.keeping();
    Messenger server = server(keeper);
    Connection connection = connectTo(server);
    CompletableFuture<RetainedMessage> reply = connection.request(message(1, 10), PATIENCE);
    try (RetainedMessage request = keeper.kept.take()) {
      CompletableFuture<Void> drain = async(() -> server.drain(NEVER));
      atClient.awaitEvent("draining");
      assertThat(connection.state()).isEqualTo(State.DRAINING);
      assertFailed(
          failureOf(connection.request(message(2, 10), NEVER)),
          FailureKind.PEER_DRAINING,
          Fate.NEVER_SENT);
      request.fail("no");
      assertFailed(failureOf(reply), FailureKind.HANDLER_FAILED, Fate.ACKNOWLEDGED);
      drain.get();
    }
    await(
        "the farewell",
        () ->
            FailureKind.of(
                    catchThrowable(
                        () -> connection.requestBlocking(message(3, 10).failFast(), NEVER)))
                == FailureKind.PEER_AWAY);
    assertThat(connection.state()).isEqualTo(State.WAITING);

    start(builder("server", Recorder.echoing()).bind(server.address()));
    assertThat(connection.awaitConnected(PATIENCE).state()).isEqualTo(State.LINKED);
    SecretTest.call(connection);
    assertThat(atClient.events).containsOnlyOnce("draining");
  }

  @Test
  void eachOtherFailureHasItsKind() throws Exception {
    Messenger server = start(builder("server", atServer).maxMessageSize(64 * KIB).bind(anyPort()));
    Messenger client = start(builder("client", atClient, faults).maxPendingRequests(1));
    Connection lossy = client.connect(server.address(), Policy.lossyClient());
    assertFailed(
        catchThrowable(
            () -> {
              try (var _ = holdWorker(lossy)) {
                lossy.requestBlocking(message(1, 10), Duration.ofMillis(1));
              }
            }),
        FailureKind.TIMED_OUT,
        Fate.NEVER_SENT);

    CompletableFuture<RetainedMessage> cancelled = lossy.request(message(2, 10), NEVER);
    atServer.awaitTypes(1);
    assertFailed(
        failureOf(lossy.request(message(3, 10), NEVER)),
        FailureKind.BACK_PRESSURED,
        Fate.NEVER_SENT);
    cancelled.cancel(false);
    assertFailed(catchThrowable(cancelled::get), FailureKind.CANCELLED, Fate.UNKNOWN);

    CompletableFuture<RetainedMessage> lost = lossy.request(message(4, 10), NEVER);
    atServer.awaitTypes(2);
    faults.refuse(true).breakAll();
    assertFailed(failureOf(lost), FailureKind.SESSION_LOST, Fate.UNKNOWN);
    assertThat(lossy.state()).isEqualTo(State.CLOSED);
    assertThatThrownBy(() -> lossy.awaitConnected(NEVER)).hasMessageContaining("Lost the link");

    Connection lossless = client.connect(server.address());
    CompletableFuture<RetainedMessage> tooLarge = lossless.request(message(5, MIB), NEVER);
    faults.refuse(false);
    assertFailed(failureOf(tooLarge), FailureKind.INVALID, Fate.NEVER_SENT);
    lossless.close();
    assertFailed(
        failureOf(lossless.request(message(6, 10), NEVER)), FailureKind.CLOSED, Fate.NEVER_SENT);
    assertThat(FailureKind.of(new IOException())).isEqualTo(FailureKind.OTHER);
  }
}
