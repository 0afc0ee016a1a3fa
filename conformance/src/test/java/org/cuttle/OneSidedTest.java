package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import org.cuttle.internal.frame.Header;
import org.cuttle.memory.Cluster;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.VerbsSpy;
import org.cuttle.rdma.WorkRequest;
import org.cuttle.rdma.verbs.Abi;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** RDMA Read and Write, on the simulated device and on Soft-RoCE alike. */
@ParameterizedClass(name = "{0}")
@MethodSource("org.cuttle.Fabric#rdma")
@Tag("verbs")
@Tag("windows")
@Tag("long")
class OneSidedTest extends Rig {
  private static final int[] SIZES = {64 * KIB, 64 * KIB + 1, MIB + 4095, 64 * MIB};

  private final Recorder atServer = Recorder.keeping();
  private final Recorder atClient = new Recorder();
  private final VerbsSpy serverSpy;
  private final VerbsSpy clientSpy;

  OneSidedTest(Fabric fabric) throws IOException {
    super(fabric);
    serverSpy = new VerbsSpy(verbs());
    clientSpy = new VerbsSpy(verbs());
  }

  private MessengerBuilder spiedServer() {
    return builder("server", atServer, serverSpy.provider()).bind(anyPort());
  }

  private MessengerBuilder spiedClient() {
    return builder("client", atClient, clientSpy.provider());
  }

  private static List<WorkRequest> take(VerbsSpy spy, int opcode) {
    return spy.takeDoorbells().stream()
        .flatMap(List::stream)
        .filter(each -> each.opcode() == opcode)
        .toList();
  }

  private static void lend(Connection connection, int type, MemorySegment memory) throws Exception {
    CompletableFuture<Fate> fate = new CompletableFuture<>();
    memory.copyFrom(MemorySegment.ofArray(payload(type, (int) memory.byteSize())));
    connection.lend(new Envelope(type).data(memory), fate::complete);
    assertThat(fate.get()).isEqualTo(Fate.ACKNOWLEDGED);
  }

  /** Checks that the requests go straight from one buffer to the other, and cover them. */
  private static void checkCovers(List<WorkRequest> requests, long local, long remote, int size) {
    long done = 0;
    for (WorkRequest request : requests) {
      assertThat(request.addresses()).containsExactly(local + done);
      assertThat(request.remoteAddress()).isEqualTo(remote + done);
      done += request.bytes();
    }
    assertThat(done).isEqualTo(size);
  }

  /**
   * Waits for a refused key to break a connection's first link. The end that refuses also
   * disconnects, and if the initiator's device hears of that first, it reports the request as
   * flushed and not as refused.
   */
  static void awaitRefusal(VerbsSpy initiator, Connection connection) {
    await("the refusal to break the link", () -> connection.reconnects() == 1);
    assertThat(Set.copyOf(initiator.statuses()))
        .isSubsetOf(Abi.IBV_WC_SUCCESS, Abi.IBV_WC_REM_ACCESS_ERR, Abi.IBV_WC_WR_FLUSH_ERR);
  }

  /** Returns the send Cluster as one buffer. A new Cluster hands out its chunks in order. */
  private static MemorySegment takeAdjacent(Cluster cluster, long[] handles) {
    assertThat(cluster.take((long) handles.length * cluster.chunkSize(), handles))
        .isEqualTo(handles.length);
    return cluster.segment().asSlice(0, (long) handles.length * cluster.chunkSize());
  }

  @ParameterizedTest
  @ValueSource(ints = {Abi.IBV_WR_RDMA_READ, Abi.IBV_WR_RDMA_WRITE})
  void movesDataBetweenTheUsersOwnBuffersWithNoCopyAndThenRefusesTheKey(int opcode)
      throws Exception {
    boolean read = opcode == Abi.IBV_WR_RDMA_READ;
    MemorySegment target = Arena.ofAuto().allocate(64 * MIB, 4096);
    AtomicReference<RegisteredMemory> landing = new AtomicReference<>();
    Semaphore released = new Semaphore(0);
    Messenger server =
        start(
            spiedServer()
                .placement((_, _, _, length) -> landing.get().slice(0, length, released::release)));
    Messenger client = start(spiedClient().sendMemory(read ? MIB : 65 * MIB));
    long[] chunks = new long[read ? 0 : 64 * MIB / (16 * KIB)];
    MemorySegment own = Arena.ofAuto().allocate(read ? 64 * MIB : 1);
    MemorySegment source = read ? own : takeAdjacent(client.memory().send(), chunks);
    try (RegisteredMemory _ = client.register(own);
        RegisteredMemory registered = server.register(target)) {
      landing.set(registered);
      Connection connection = client.connect(server.address());
      VerbsSpy initiator = read ? serverSpy : clientSpy;
      // A transfer that finds its region unregistered asks for a place and Writes, so this one goes
      // first.
      while (take(initiator, opcode).isEmpty()) {
        lend(connection, 0, source.asSlice(0, SIZES[0]));
        atServer.kept.take().close();
        released.acquire();
      }
      long before = count(client, Counter.BYTES_ONE_SIDED);
      List<WorkRequest> requests = List.of();
      for (int size : SIZES) {
        lend(connection, size, source.asSlice(0, size));
        try (RetainedMessage message = atServer.kept.take()) {
          assertThat(message.data().asSegment().address()).isEqualTo(target.address());
        }
        released.acquire();
        requests = take(initiator, opcode);
        checkCovers(
            requests, (read ? target : source).address(), (read ? source : target).address(), size);
      }
      assertThat(server.counters()).containsEntry(Counter.BYTES_COPIED, 0L);
      assertThat(client.counters())
          .containsEntry(Counter.BYTES_COPIED, 0L)
          .containsEntry(Counter.BYTES_ONE_SIDED, before + IntStream.of(SIZES).sum());

      assertThat(initiator.statuses()).containsOnly(Abi.IBV_WC_SUCCESS);
      target.fill((byte) 0);
      initiator.replay(requests.getLast());
      awaitRefusal(initiator, connection);
      RegionRig.assertZero(registered);
    } finally {
      client.memory().send().release(chunks, chunks.length);
    }
  }

  @Test
  void anythingElseIsCopiedOnceAndCounted() throws Exception {
    Messenger server = start(spiedServer());
    Connection connection = start(spiedClient()).connect(server.address());
    assertThat(fateOf(connection, 0, 3 * MIB)).isEqualTo(Fate.ACKNOWLEDGED);
    lend(connection, 1, Arena.ofAuto().allocate(3 * MIB));
    assertThat(connection.counters())
        .containsEntry(Counter.BYTES_COPIED, 6L * MIB)
        .containsEntry(Counter.BYTES_ONE_SIDED, 6L * MIB);
    assertThat(server.counters()).containsEntry(Counter.BYTES_COPIED, 0L);
  }

  @Test
  void aMemoryWindowIsShutBeforeWhatWasWrittenThroughItIsDelivered() throws Exception {
    CompletableFuture<Integer> shutByThen = new CompletableFuture<>();
    Messenger server =
        start(spiedServer().dispatcher((_, _) -> shutByThen.complete(serverSpy.invalidations())));
    lend(start(spiedClient()).connect(server.address()), 0, Arena.ofAuto().allocate(64 * KIB));
    assertThat(shutByThen.get()).isOne();
  }

  @ParameterizedTest
  @ValueSource(
      ints = {
        Abi.IBV_WR_RDMA_READ,
        Abi.IBV_WR_RDMA_WRITE,
        Abi.IBV_WR_BIND_MW,
        Abi.IBV_WR_SEND_WITH_INV
      })
  void aRefusedPostCostsOnlyItsLink(int opcode) throws Exception {
    atServer.keeping = false;
    Connection connection = start(spiedClient()).connect(start(spiedServer()).address());
    clientSpy.refuseOnce(opcode);
    serverSpy.refuseOnce(opcode);
    int sent = 0;
    for (; connection.reconnects() == 0; sent += 2) {
      assertThat(sent).isLessThan(20);
      assertThat(fateOf(connection, sent, 2 * MIB)).isEqualTo(Fate.ACKNOWLEDGED);
      lend(connection, sent + 1, Arena.ofAuto().allocate(2 * MIB));
    }
    assertThat(atServer.awaitTypes(sent)).isEqualTo(range(sent));
  }

  @Test
  void transfersInBothDirectionsResumeWhereverTheirQueuePairFails() throws Exception {
    Recorder echo = Recorder.echoing();
    Connection connection =
        start(spiedClient())
            .connect(
                start(builder("server", echo, serverSpy.provider()).bind(anyPort())).address());
    SplittableRandom random = new SplittableRandom(1);
    for (int type = 0; type < 12; type += 2) {
      (type % 4 == 0 ? clientSpy : serverSpy).failAfter(random.nextInt(MIB));
      send(connection, type, 1_500_000);
      lend(connection, type + 1, Arena.ofAuto().allocate(1_500_000));
      atClient.awaitTypes(type + 2);
    }
    assertThat(atClient.types()).isEqualTo(range(12));
    assertThat(connection.reconnects()).isEqualTo(6);
  }

  @Test
  @Tag("shared-queues") // With a queue of its own, a link has too few credits for such long chains.
  void aSaturatedLinkRingsAndSignalsOnceInEightAndALoneMessageLeavesAtOnce() throws Exception {
    atServer.keeping = false;
    Connection connection = client(atClient).connect(server(atServer).address());
    int size = 16 * KIB - Header.BYTES;
    assertThat(fateOf(connection, 0, size)).isEqualTo(Fate.ACKNOWLEDGED);

    // Each message that is acknowledged is replaced, on the worker, so the queue never runs dry.
    Envelope envelope = message(0, size);
    AtomicInteger left = new AtomicInteger(2000);
    Receipt refill =
        new Receipt() {
          @Override
          public void settled(Fate fate) {
            if (left.getAndDecrement() > 0) {
              connection.send(envelope, this);
            }
          }
        };
    connection.execute(() -> range(400).forEach(_ -> refill.settled(Fate.ACKNOWLEDGED)));
    atServer.awaitTypes(2001);
    Map<Counter, Long> counters = connection.counters();
    System.out.println("A saturated link: " + counters);
    long requests = counters.get(Counter.WORK_REQUESTS);
    assertThat(requests).isGreaterThan(2000);
    assertThat(counters.get(Counter.DOORBELLS)).isLessThanOrEqualTo(requests / 8);
    assertThat(counters.get(Counter.SIGNALLED_REQUESTS)).isLessThanOrEqualTo(requests / 8);

    // Nothing but the pass of the worker's loop stands between a lone message and its doorbell.
    CompletableFuture<Long> rung = new CompletableFuture<>();
    assertThat(fateOf(connection, 1, 10)).isEqualTo(Fate.ACKNOWLEDGED);
    connection.execute(
        () -> {
          long before = connection.counters().get(Counter.DOORBELLS);
          connection.send(envelope);
          Internals.afterWrites(
              connection,
              () -> rung.complete(connection.counters().get(Counter.DOORBELLS) - before));
        });
    assertThat(rung.get()).isOne();
  }
}
