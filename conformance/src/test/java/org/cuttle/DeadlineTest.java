package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.fault.Faults;
import org.cuttle.transport.memory.InMemoryNetwork;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Two polled messengers whose clocks have nothing to do with each other. */
class DeadlineTest {
  private final InMemoryNetwork network = new InMemoryNetwork();
  private final Faults faults = new Faults(1);
  private final Queue<Runnable> executor = new ArrayDeque<>();
  private final List<Replier> dispatched = new ArrayList<>();
  private long clientNanos = -1L << 50;
  private long serverNanos = 1L << 55;
  private final Messenger server =
      Messenger.builder("server")
          .transport(network)
          .bind("mem://127.0.0.1:1")
          .silenceTimeout(Duration.ofHours(1))
          .closeTimeout(Duration.ZERO)
          .dispatchOn(executor::add)
          .dispatcher((_, request) -> dispatched.add(request.replier()))
          .startPolled(() -> serverNanos);
  private final Messenger client =
      Messenger.builder("client")
          .transport(faults.wrap(network))
          .silenceTimeout(Duration.ofHours(1))
          .closeTimeout(Duration.ZERO)
          .startPolled(() -> clientNanos);

  DeadlineTest() throws IOException {}

  @AfterEach
  void close() {
    client.markDownAll();
    dispatch();
    client.close();
    server.close();
  }

  private void poll() {
    for (int pass = 0; pass < 50; pass++) {
      client.poll();
      server.poll();
    }
  }

  private void dispatch() {
    for (poll(); !executor.isEmpty(); poll()) {
      executor.remove().run();
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {10, 100_000})
  void theTimeThatARequestWaitsAtEitherEndIsTakenOff(int size) {
    faults.refuse(true);
    var _ = client.connect(server.address()).request(Rig.message(1, size), Duration.ofSeconds(60));
    poll();
    clientNanos += 20_000_000_000L;
    faults.refuse(false);
    poll();
    serverNanos += 10_000_000_000L;
    dispatch();
    assertThat(dispatched.getFirst().timeLeft())
        .isBetween(Duration.ofMillis(29_990), Duration.ofSeconds(30));
  }

  @Test
  void theServerKeepsTheTimeItselfWhenNoCancelComes() {
    Connection connection = client.connect(server.address());
    var _ = connection.request(Rig.message(1, 10), Duration.ofSeconds(5));
    dispatch();
    AtomicInteger told = new AtomicInteger();
    dispatched.getFirst().onCancel(told::incrementAndGet);
    var _ = connection.request(Rig.message(2, 10), Duration.ofSeconds(5));
    var _ = connection.request(Rig.message(3, 10_000), Duration.ofSeconds(5));
    poll();
    serverNanos += 6_000_000_000L;
    dispatch();
    assertThat(dispatched)
        .singleElement()
        .matches(Replier::isCancelled)
        .extracting(Replier::timeLeft)
        .isEqualTo(Duration.ZERO);
    assertThat(told).hasValue(1);
  }

  @Test
  void aRequestThatTimedOutWhileItsLinkWasDownIsNotDispatchedAfterTheResume() {
    Connection connection = client.connect(server.address());
    dispatch();
    faults.refuse(true);
    CompletableFuture<RetainedMessage> reply =
        connection.request(Rig.message(1, 10), Duration.ofSeconds(5));
    faults.breakAll();
    poll();
    clientNanos += 6_000_000_000L;
    poll();
    assertThat(reply.exceptionNow())
        .isInstanceOf(TimeoutException.class)
        .extracting(Fate::of)
        .isEqualTo(Fate.UNKNOWN);
    faults.refuse(false);
    clientNanos += 3_000_000_000L;
    dispatch();
    assertThat(server.counters()).containsEntry(Counter.MESSAGES_RECEIVED, 1L);
    assertThat(dispatched).isEmpty();
  }
}
