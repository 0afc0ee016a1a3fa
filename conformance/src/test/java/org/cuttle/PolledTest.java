package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.agrona.concurrent.AgentRunner;
import org.agrona.concurrent.AgentTerminationException;
import org.agrona.concurrent.BackoffIdleStrategy;
import org.agrona.concurrent.IdleStrategy;
import org.junit.jupiter.api.Test;

/** Messengers with no threads of their own, and workers that wait as the application says. */
@OnEveryFabric
class PolledTest extends Rig {

  PolledTest(Fabric fabric) {
    super(fabric);
  }

  @Test
  void aThreadThatHasClosedOneIsNoWorker() throws Exception {
    Messenger other = client(new Recorder());
    track(builder("polled", new Recorder()).startPolled()).close();
    assertThat(other.isOnWorker()).isFalse();
  }

  @Test
  void oneThreadRunsBothEndsAndEveryCallbackIsOnIt() throws Exception {
    Set<Thread> threads = ConcurrentHashMap.newKeySet();
    Recorder atClient = new Recorder();
    Messenger server =
        track(
            builder(
                    "server",
                    (connection, message) -> {
                      threads.add(Thread.currentThread());
                      connection.forward(message);
                    })
                .bind(anyPort())
                .closeTimeout(Duration.ZERO)
                .startPolled());
    Messenger client = track(builder("client", atClient).closeTimeout(Duration.ZERO).startPolled());
    Connection connection = client.connect(server.address());
    for (int size : List.of(10, 200_000)) {
      connection.send(message(size, size));
      await(
          "the echo", () -> server.poll() + client.poll() >= 0 && atClient.types().contains(size));
    }
    assertThat(threads).containsExactly(Thread.currentThread());
    assertThat(Thread.getAllStackTraces().keySet())
        .noneMatch(each -> each.getName().matches("cuttle-(server|client)-\\d+"));
    assertThatThrownBy(() -> connection.requestBlocking(new Envelope(0), PATIENCE))
        .hasMessageContaining("must not block");
    assertThat(async(client::poll))
        .failsWithin(PATIENCE)
        .withThrowableThat()
        .withMessageContaining("Another thread polls");
    connection.markDown();
    await(
        "both ends to close",
        () -> server.poll() + client.poll() == 0 && server.connections().isEmpty());
  }

  @Test
  void aCloseDeliversWhatWasAcceptedWithNoFurtherPoll() throws Exception {
    Recorder atServer = new Recorder();
    Messenger client =
        track(builder("client", new Recorder()).closeTimeout(PATIENCE).startPolled());
    client.connect(server(atServer).address()).send(message(7, 100));
    client.close();
    assertThat(atServer.awaitTypes(1)).containsExactly(7);
    assertThat(client.poll()).isZero();
  }

  @Test
  void anAgentRunnerServesOtherThreadsAndEndsWithItsMessenger() throws Exception {
    Messenger client = track(builder("client", new Recorder()).startPolled());
    Thread thread =
        AgentRunner.startOnThread(
            new AgentRunner(
                new BackoffIdleStrategy(), engineFailures::add, null, client.asAgent()));
    try (RetainedMessage reply =
        client
            .connect(server(Recorder.echoing()).address())
            .requestBlocking(message(3, 10), PATIENCE)) {
      assertThat(reply.type()).isEqualTo(3);
    }
    client.close();
    assertThat(thread.join(PATIENCE)).isTrue();
    engineFailures.removeIf(AgentTerminationException.class::isInstance);
  }

  @Test
  void aWorkerWaitsWithTheApplicationsStrategy() throws Exception {
    AtomicLong idled = new AtomicLong();
    IdleStrategy strategy =
        new IdleStrategy() {
          @Override
          public void idle(int work) {
            if (work == 0) {
              idle();
            }
          }

          @Override
          public void idle() {
            idled.incrementAndGet();
            LockSupport.parkNanos(100_000);
          }

          @Override
          public void reset() {}
        };
    Messenger client = start(builder("client", new Recorder()).idleStrategy(() -> strategy));
    assertThat(fateOf(client.connect(server(new Recorder()).address()), 0, 10))
        .isEqualTo(Fate.ACKNOWLEDGED);
    await("it to go on idling", () -> idled.get() > 10);
  }

  @Test
  void whatCannotBePolledSaysWhy() throws Exception {
    assertThatThrownBy(client(new Recorder())::poll).hasMessageContaining("has threads of its own");
    assertThatThrownBy(builder("two", new Recorder()).workers(2)::startPolled)
        .hasMessageContaining("one worker, not 2");
    Messenger polled = track(builder("polled", new Recorder()).startPolled());
    Future<?> nested = polled.self().schedule(polled::poll, Duration.ZERO);
    await("the task", () -> polled.poll() >= 0 && nested.isDone());
    assertThatThrownBy(nested::get).hasMessageContaining("from its own callback");
  }

  @Test
  void aPollKeepsItsCallersInterrupt() throws Exception {
    Messenger polled = track(builder("polled", new Recorder()).startPolled());
    Future<?> task = polled.self().schedule(() -> {}, Duration.ZERO);
    Thread.currentThread().interrupt();
    await("the task", () -> polled.poll() >= 0 && task.isDone());
    assertThat(Thread.interrupted()).isTrue();
  }
}
