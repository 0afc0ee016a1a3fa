package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.lang.foreign.Arena;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Things that throw inside the process: allocations, executors, drivers and lent memory. */
@OnEveryFabric
class ProcessFaultsTest extends Rig {
  private final Recorder atServer = new Recorder();
  private final Recorder atClient = new Recorder();

  ProcessFaultsTest(Fabric fabric) {
    super(fabric);
  }

  @Test
  @NoEngineFailures.Expected
  void aFailedAllocationEndsOnlyTheConnectionThatItWasFor() throws Exception {
    MessengerBuilder builder = builder("server", atServer).bind(anyPort());
    Internals.failBulkAllocations(builder);
    Messenger server = start(builder);
    Messenger client = client(atClient);
    Connection other = client.connect(server.address()).awaitConnected(PATIENCE);
    assertThat(fateOf(client.connect(server.address(), Policy.lossyClient()), 0, 100 * KIB))
        .isNotEqualTo(Fate.ACKNOWLEDGED);
    atServer.awaitEvent("closed");
    assertThat(atServer.causes.element())
        .hasMessageContaining("'client' at")
        .hasCause(engineFailures.take());
    assertThat(count(server, Counter.ENGINE_FAILURES)).isOne();
    assertThat(fateOf(other, 1, 10)).isEqualTo(Fate.ACKNOWLEDGED);
    assertThat(other.reconnects()).isZero();
  }

  @ParameterizedTest
  @ValueSource(ints = {1000, 100_000})
  @NoEngineFailures.Expected
  void everyMessageWhoseLentMemoryWasFreedHasOneFate(int size) throws Exception {
    Connection connection =
        client(atClient).connect(server(atServer).address()).awaitConnected(PATIENCE);
    Queue<Fate> fates = new ConcurrentLinkedQueue<>();
    try (AutoCloseable _ = holdWorker(connection);
        Arena arena = Arena.ofShared()) {
      range(20)
          .forEach(
              type ->
                  assertThat(
                          connection.lend(
                              new Envelope(type).data(arena.allocate(size)), fates::add))
                      .isEqualTo(SendResult.ACCEPTED));
    }
    atClient.awaitEvent("closed");
    assertThat(atClient.events).containsExactly("connected", "reset", "closed");
    assertThat(fates).hasSize(20).containsOnly(Fate.NEVER_SENT);
    assertThat(engineFailures.take()).isInstanceOf(IllegalStateException.class);
  }

  @Test
  void anExecutorThatThrowsBeforeOrAfterTakingATaskLosesAndRepeatsNothing() throws Exception {
    AtomicInteger calls = new AtomicInteger();
    Executor flaky =
        task -> {
          if (calls.incrementAndGet() % 2 == 0) {
            Thread.startVirtualThread(task);
          }
          throw new OutOfMemoryError("unable to create native thread");
        };
    Messenger server = start(builder("server", atServer).dispatchOn(flaky).bind(anyPort()));
    Connection connection = client(atClient).connect(server.address());
    sendAll(connection, 0, 2000, 10);
    connection.close();
    atServer.awaitEvent("closed");
    assertThat(atServer.types()).isEqualTo(range(2000));
  }

  @Test
  @NoEngineFailures.Expected
  void aDriverThatThrowsOnceEndsItsWorkersConnectionsAndTheWorkerGoesOn() throws Exception {
    Address address = server(atServer).address();
    BrokenDriver broken = new BrokenDriver(provider());
    Messenger client = start(builder("client", atClient, broken));
    Connection connection = client.connect(address).awaitConnected(PATIENCE);
    connection.execute(() -> broken.failuresLeft.set(1));
    atClient.awaitEvent("closed");
    assertThat(atClient.events).containsExactly("connected", "reset", "closed");
    assertThat(engineFailures.take()).hasMessage("broken on purpose");
    assertThat(fateOf(client.connect(address), 0, 10)).isEqualTo(Fate.ACKNOWLEDGED);
  }

  @Test
  @NoEngineFailures.Expected
  void aWorkerThatCannotGoOnClosesItsLinksAndSaysSo() throws Exception {
    BrokenDriver broken = new BrokenDriver(provider());
    Messenger client = start(builder("client", atClient, broken));
    Address address = server(atServer).address();
    Connection connection = client.connect(address).awaitConnected(PATIENCE);
    CompletableFuture<Fate> fate = new CompletableFuture<>();
    connection.execute(
        () -> {
          broken.failuresLeft.set(Integer.MAX_VALUE);
          connection.send(message(0, 10), fate::complete);
        });
    await(
        "it to say so",
        () ->
            engineFailures.stream()
                .anyMatch(
                    each ->
                        each.getMessage().contains("cannot go on, so the messenger is closing")));
    client.close();
    assertThat(fate).isCompletedWithValue(Fate.NEVER_SENT);
    assertThat(atClient.events).endsWith("reset", "closed");
    assertThatThrownBy(() -> client.connect(address)).hasMessageContaining("is closed");
    atServer.awaitEvent("interrupted");
    engineFailures.clear();
  }

  @Test
  void anInterruptDoesNotCutACloseShort() throws Exception {
    Messenger service = start(builder("service", atClient).bind(anyPort()));
    sendAll(service.connect(server(atServer).address()), 0, 10, 50_000);
    Thread.currentThread().interrupt();
    service.close();
    assertThat(Thread.interrupted()).isTrue();
    assertThat(atClient.events).endsWith("closed");
    start(builder("again", new Recorder()).bind(service.address()));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anInterruptDoesNotLeakFromOneCallbackIntoTheNext(boolean onVirtualThreads) throws Exception {
    Queue<Boolean> interrupted = new ConcurrentLinkedQueue<>();
    MessengerBuilder builder =
        builder(
                "server",
                (_, _) -> {
                  interrupted.add(Thread.currentThread().isInterrupted());
                  Thread.currentThread().interrupt();
                })
            .bind(anyPort());
    Connection connection =
        client(atClient)
            .connect(
                start(onVirtualThreads ? builder.dispatchOnVirtualThreads() : builder).address());
    connection.execute(() -> range(100).forEach(type -> connection.send(message(type, 0))));
    await("all of them", () -> interrupted.size() == 100);
    assertThat(interrupted).containsOnly(false);
  }

  @Test
  void manyLostLinksDoNotHideASessionThatIsGivenUp() throws Exception {
    Faults faults = new Faults(1);
    Messenger client =
        start(
            builder("client", atClient, faults)
                .sessionTimeout(Duration.ofSeconds(fabric == Fabric.SOFT_ROCE || tls ? 3 : 1)));
    Messenger server = server(atServer);
    List<Connection> all = new ArrayList<>();
    await(
        "ten connections",
        () -> {
          all.removeIf(each -> !each.isOpen());
          if (all.size() < 10 && all.stream().allMatch(each -> each.peer().isPresent())) {
            all.add(client.connect(server.address()));
          }
          return all.size() == 10 && all.getLast().peer().isPresent();
        });
    try (Log log = new Log()) {
      faults.refuse(true).breakAll();
      log.await("Gave up on 'server'");
    }
  }
}
