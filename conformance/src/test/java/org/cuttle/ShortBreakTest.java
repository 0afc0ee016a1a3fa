package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import org.cuttle.Connection.State;
import org.cuttle.transport.fault.Faults;
import org.cuttle.transport.memory.InMemoryNetwork;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** When a peer begins to count as away, on a clock that the test moves. */
class ShortBreakTest extends Rig {
  private static final long MILLI = 1_000_000;

  private final InMemoryNetwork network = new InMemoryNetwork("mem");
  private final Faults faults = new Faults(1);
  private final AtomicLong now = new AtomicLong();
  private final Recorder atServer = Recorder.echoing();
  private final Messenger server =
      track(
          Messenger.builder("server")
              .transport(network)
              .bind("mem://127.0.0.1:1")
              .dispatcher(atServer)
              .startPolled(now::get));
  private final Messenger client =
      track(Messenger.builder("client").transport(faults.wrap(network)).startPolled(now::get));
  private final Connection connection = client.connect(server.address());

  ShortBreakTest() throws IOException {
    super(Fabric.TCP);
  }

  private void run(long millis, Messenger... running) {
    for (long end = now.get() + millis * MILLI; now.get() < end; now.addAndGet(MILLI)) {
      for (Messenger each : running) {
        each.poll();
      }
    }
  }

  private static CompletableFuture<Integer> ask(Connection peer) {
    return peer.request(message(1, 10).failFast(), Duration.ofDays(1))
        .thenApply(
            reply -> {
              try (reply) {
                return reply.type();
              }
            });
  }

  @AfterEach
  void endTheConnections() {
    client.markDownAll();
    server.markDownAll();
    run(2000, client, server);
  }

  @Test
  void aBreakThatIsBeingMendedFailsNothing() {
    run(50, client, server);
    faults.breakAll();
    run(400, client);
    assertThat(connection.state()).isEqualTo(State.WAITING);
    CompletableFuture<Integer> reply = ask(connection);
    run(400, client);
    run(50, client, server);
    assertThat(reply).isCompletedWithValue(1);
    run(2000, client, server);
    assertThat(ask(connection)).isNotDone();
  }

  @Test
  void afterASecondWithNoLinkEitherEndCountsAsAway() throws Exception {
    run(50, client, server);
    Connection accepted = atServer.awaitAccepted();
    faults.breakAll();
    run(1, client);
    run(1, server);
    faults.silence(true);
    List<CompletableFuture<Integer>> replies = List.of(ask(connection), ask(accepted));
    run(900, client, server);
    assertThat(replies).noneMatch(CompletableFuture::isDone);
    run(200, client, server);
    assertThat(replies)
        .allMatch(each -> FailureKind.of(each.exceptionNow()) == FailureKind.PEER_AWAY);
  }

  @Test
  void aFrozenPeerIsAwayAsSoonAsItsSilenceEndsTheLink() {
    run(50, client, server);
    CompletableFuture<Integer> reply = ask(connection);
    run(9_900, client);
    assertThat(reply).isNotDone();
    run(200, client);
    assertThat(FailureKind.of(reply.exceptionNow())).isEqualTo(FailureKind.PEER_AWAY);
  }

  @Test
  void aShorterSilenceTimeoutReachesThePeerAndThenFindsItsFreezeSooner() {
    run(2000, client, server);
    client.reconfigure(Map.of("silenceTimeout", "200 ms"));
    run(5000, client, server);
    assertThat(connection.state()).isEqualTo(State.LINKED);
    assertThat(connection.reconnects()).isZero();
    run(250, client);
    assertThat(connection.state()).isEqualTo(State.WAITING);

    client.reconfigure(Map.of("sessionTimeout", "1 s"));
    run(700, client);
    assertThat(connection.state()).isEqualTo(State.WAITING);
    run(400, client);
    assertThat(connection.state()).isEqualTo(State.CLOSED);
  }
}
