package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.cuttle.BatchFailedException.Reason.INVALID_HANDLE;
import static org.cuttle.BatchFailedException.Reason.NO_ACCESS;
import static org.cuttle.BatchFailedException.Reason.OUT_OF_BOUNDS;
import static org.cuttle.BatchFailedException.Reason.WRONG_CHECKSUM;
import static org.cuttle.PublishedRegion.Access.READ;
import static org.cuttle.PublishedRegion.Access.READ_WRITE;
import static org.cuttle.PublishedRegion.Access.WRITE;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Test;

/** Gets and puts on published regions. */
@OnEveryFabric
class RegionTest extends RegionRig {
  private final Recorder atOwner = new Recorder();
  private final Recorder atClient = new Recorder();
  private Messenger owner;
  private Messenger client;

  /** The client's connection, and the owner's end of it. */
  private Connection connection;

  private Connection accepted;

  RegionTest(Fabric fabric) {
    super(fabric);
  }

  @Test
  void scatteredPagesGoBothWaysAndNoHandlerRuns() throws Exception {
    connect();
    for (int[] shape : new int[][] {{1024, 100}, {128, 4096}, {3, 300_000}}) {
      int pageBytes = shape[1];
      int bytes = shape[0] * pageBytes;
      int[] theirs = shuffled(shape[0], 1);
      int[] own = shuffled(shape[0], 2);
      RegisteredMemory pool = zeroes(owner, bytes);
      RegisteredMemory source = noise(client, 1, bytes);
      RegisteredMemory target = zeroes(client, bytes);
      RegionHandle handle = RegionHandle.of(pool.publish(accepted, READ_WRITE).handle().toArray());
      long before = oneSided(connection);

      connection.put(handle, source.newBatch().addPages(pageBytes, theirs, own), PATIENCE).get();
      for (int i = 0; i < shape[0]; i++) {
        MemorySegment page = pool.asSegment().asSlice((long) theirs[i] * pageBytes, pageBytes);
        assertThat(page.mismatch(source.asSegment().asSlice((long) own[i] * pageBytes, pageBytes)))
            .isEqualTo(-1);
      }
      Batch prepared = target.newBatch().addPages(pageBytes, theirs, own);
      for (int _ : range(2)) {
        target.asSegment().fill((byte) 0);
        connection.get(handle, prepared, PATIENCE).get();
        assertSame(target, source);
      }
      assertThat(oneSided(connection) - before)
          .isEqualTo(bytes * ((getsDirectly() ? 2L : 0) + (putsDirectly() ? 1 : 0)));
    }
    assertThat(atOwner.count).hasValue(0);
  }

  @Test
  void aPartOfTheMemoryCanBePublishedByTheEndThatDialsBeforeItHasALink() throws Exception {
    owner = server(atOwner);
    client = client(atClient);
    RegisteredMemory pool = noise(client, 1, MIB);
    connection = client.connect(owner.address());
    RegionHandle handle = pool.publish(connection, 1001, 500_000, READ).handle();
    RegisteredMemory target = zeroes(owner, 500_000);

    accepted = atOwner.awaitAccepted();
    accepted.get(handle, whole(target), PATIENCE).get();

    assertThat(target.asSegment().mismatch(pool.asSegment().asSlice(1001, 500_000))).isEqualTo(-1);
    // Soft-RoCE would let a key reach all the memory, so there the owner's worker serves a part.
    assertThat(oneSided(accepted) > 0).isEqualTo(getsDirectly() && fabric != Fabric.SOFT_ROCE);
  }

  @Test
  void aRegionCanBeUsedOnOneLaneWhileItsOwnLaneHasYetToConnect() throws Exception {
    owner = server(atOwner);
    client = start(builder("client", atClient).workers(2));
    Connection first = client.connect(owner.address());
    atOwner.awaitAccepted();
    RegisteredMemory pool = noise(client, 1, 1000);
    RegisteredMemory target = zeroes(owner, 1000);
    try (AutoCloseable _ = holdWorker(first)) {
      Connection held =
          client.connect(owner.address(), Policy.losslessClient().withLanes(2)).lanes().stream()
              .filter(lane -> Internals.workerOf(lane) == Internals.workerOf(first))
              .findFirst()
              .orElseThrow();
      RegionHandle handle = pool.publish(held, READ).handle();
      atOwner.awaitAccepted().get(handle, whole(target), PATIENCE).get();
    }
    assertSame(target, pool);
  }

  @Test
  void aBatchThatIsNotAllowedFailsAloneAndMovesNothing() throws Exception {
    connect();
    RegisteredMemory pool = noise(owner, 1, 100_000);
    RegisteredMemory local = zeroes(client, 100_000);
    Batch all = whole(local);
    RegionHandle read = pool.publish(accepted, READ).handle();
    RegionHandle write = pool.publish(accepted, WRITE).handle();
    PublishedRegion revoked = pool.publish(accepted, READ_WRITE);
    revoked.close();
    start(builder("other", new Recorder())).connect(owner.address());
    RegionHandle others = pool.publish(atOwner.awaitAccepted(), READ_WRITE).handle();
    send(connection, 0, 10);

    assertFails(connection.put(read, all, PATIENCE), NO_ACCESS, "published for READ");
    assertFails(connection.get(write, all, PATIENCE), NO_ACCESS, "published for WRITE");
    assertFails(
        connection.get(read, local.newBatch().add(1, 0, 100_000), PATIENCE),
        OUT_OF_BOUNDS,
        "ends at byte 100001, and the region has 100000");
    for (RegionHandle handle :
        List.of(
            revoked.handle(),
            others,
            new RegionHandle(read.owner(), read.number(), read.secret() + 1, 100_000, READ_WRITE),
            new RegionHandle(read.owner(), read.number(), read.secret(), 200_000, READ_WRITE),
            new RegionHandle(read.owner(), read.number(), read.secret(), 100_000, READ_WRITE))) {
      assertFails(connection.get(handle, all, PATIENCE), INVALID_HANDLE, "has been revoked, or");
      assertFails(
          connection.put(handle, all, PATIENCE, message(7, 10)), INVALID_HANDLE, "'server'");
    }
    assertThatThrownBy(() -> all.addPages(100_000, new int[] {1, 0}, new int[] {0, 1}))
        .isInstanceOf(IndexOutOfBoundsException.class);
    assertThatThrownBy(() -> RegionHandle.of(new byte[5])).hasMessageContaining("not a region's");

    assertZero(local);
    connection.get(read, all, PATIENCE).get();
    assertThat(local.asSegment().mismatch(MemorySegment.ofArray(payload(1, 100_000))))
        .isEqualTo(-1);
    send(connection, 1, 10);
    assertThat(atOwner.awaitTypes(2)).containsExactly(0, 1);
    assertThat(connection.reconnects()).isZero();
  }

  @Test
  void aHandleFromBeforeARestartIsRefused() throws Exception {
    connect();
    RegionHandle old = zeroes(owner, 100).publish(accepted, READ).handle();
    owner.close();
    assertThat(count(owner, Counter.REGIONS_PUBLISHED)).isZero();
    owner = server(atOwner);
    connection = client.connect(owner.address());
    assertThat(zeroes(owner, 100).publish(atOwner.awaitAccepted(), READ).handle().number())
        .isEqualTo(old.number());

    assertFails(
        connection.get(old, whole(zeroes(client, 100)), PATIENCE),
        INVALID_HANDLE,
        "before a restart");
  }

  @Test
  void checksumsAreCheckedInBothDirectionsHoweverARangeIsCut() throws Exception {
    connect();
    RegisteredMemory pool = noise(owner, 1, MIB);
    RegisteredMemory local = zeroes(client, MIB);
    RegionHandle handle = pool.publish(accepted, READ_WRITE).handle();
    int small = checksum(pool, 0, 999);
    int large = checksum(pool, 999, MIB - 999);
    Batch right = local.newBatch().add(0, 0, 999, small).add(999, 999, MIB - 999, large);

    connection.get(handle, right, PATIENCE).get();
    assertSame(local, pool);
    long before = count(owner, Counter.BYTES_RECEIVED);
    connection.put(handle, right, PATIENCE).get();
    assertThat(count(owner, Counter.BYTES_RECEIVED) - before)
        .as("what the owner's worker has checked")
        .isGreaterThan(MIB);

    Batch wrongSmall = local.newBatch().add(0, 0, 999, small + 1);
    Batch wrongLarge = local.newBatch().add(0, 0, 999, small).add(999, 999, MIB - 999, large + 1);
    assertFails(connection.get(handle, wrongSmall, PATIENCE), WRONG_CHECKSUM, "range 0, of 999");
    assertFails(connection.get(handle, wrongLarge, PATIENCE), WRONG_CHECKSUM, "range 1,");
    assertFails(connection.put(handle, wrongSmall, PATIENCE), WRONG_CHECKSUM, "range 0,");
    assertFails(
        connection.put(handle, wrongLarge, PATIENCE, message(0, 10)), WRONG_CHECKSUM, "range 1,");
    send(connection, 1, 10);
    assertThat(atOwner.awaitTypes(1)).containsExactly(1);
  }

  @Test
  void aBatchsMessageComesAfterItsBytesAndKeepsItsPlace() throws Exception {
    RegisteredMemory[] pools = new RegisteredMemory[1];
    Recorder checking =
        new Recorder() {
          @Override
          void handle(Connection from, Message message) {
            MemorySegment expected = MemorySegment.ofArray(payload(1, 2 * MIB));
            if (message.type() == 1 && pools[0].asSegment().mismatch(expected) >= 0) {
              faults.add("the message came before the bytes");
            }
          }
        };
    owner = start(builder("server", checking).workers(2).bind(anyPort()));
    client = start(builder("client", atClient).workers(2));
    pools[0] = zeroes(owner, 2 * MIB);
    connection = client.connect(owner.address(), Policy.losslessClient().withLanes(2));
    RegionHandle handle = pools[0].publish(checking.awaitAccepted(), READ_WRITE).handle();
    checking.awaitAccepted();
    RegisteredMemory source = noise(client, 1, 2 * MIB);

    send(connection, 0, 10);
    var put = connection.put(handle, whole(source), PATIENCE, message(1, 100_000));
    send(connection, 2, 10);
    var empty = connection.get(handle, source.newBatch(), PATIENCE, message(3, 10));
    send(connection, 4, 10);

    put.get();
    empty.get();
    assertThat(checking.awaitTypes(5)).isEqualTo(range(5));
  }

  @Test
  void aLargeBatchUsesEveryLane() throws Exception {
    owner = start(builder("server", atOwner).workers(2).bind(anyPort()));
    client = start(builder("client", atClient).workers(2));
    connection = client.connect(owner.address(), Policy.losslessClient().withLanes(3));
    RegisteredMemory pool = noise(owner, 1, 4 * MIB);
    RegisteredMemory local = zeroes(client, 4 * MIB);
    RegionHandle handle = pool.publish(atOwner.awaitAccepted(), READ).handle();

    await(
        "every lane to take a part",
        () -> {
          local.asSegment().fill((byte) 0);
          connection.get(handle, whole(local), PATIENCE).join();
          assertSame(local, pool);
          return connection.lanes().stream()
              .allMatch(
                  lane -> oneSided(lane) + lane.counters().get(Counter.BYTES_RECEIVED) > 100_000);
        });
  }

  @Test
  void batchesSurviveBrokenLinks() throws Exception {
    Faults faults = new Faults(1);
    owner = server(atOwner);
    client = start(builder("client", atClient, faults));
    connection = client.connect(owner.address());
    RegisteredMemory pool = zeroes(owner, 4 * MIB);
    RegisteredMemory source = noise(client, 1, 4 * MIB);
    RegisteredMemory target = zeroes(client, 4 * MIB);
    RegionHandle handle = pool.publish(atOwner.awaitAccepted(), READ_WRITE).handle();
    connection.get(handle, whole(target), PATIENCE).get();

    for (boolean isPut : List.of(true, false)) {
      Batch batch = whole(isPut ? source : target);
      long before = connection.reconnects();
      CompletableFuture<CompletableFuture<Void>> submitted = new CompletableFuture<>();
      connection.execute(
          () -> {
            submitted.complete(
                isPut
                    ? connection.put(handle, batch, PATIENCE)
                    : connection.get(handle, batch, PATIENCE));
            faults.breakAll(); // This strikes just after the first slices have started.
          });
      submitted.get().get();
      assertSame(isPut ? pool : target, source);
      await("the break to be counted", () -> connection.reconnects() > before);
    }
  }

  @Test
  void aRevocationUnderLoadIsAFenceAndBreaksNothing() throws Exception {
    connect();
    RegisteredMemory pool = zeroes(owner, MIB);
    Batch source = whole(noise(client, 1, MIB));
    PublishedRegion region = pool.publish(accepted, READ_WRITE);
    connection.get(region.handle(), whole(zeroes(client, 10)), PATIENCE).get();
    CountDownLatch underWay = new CountDownLatch(2);
    CompletableFuture<Void> load =
        async(
            () -> {
              while (true) {
                connection.put(region.handle(), source, PATIENCE).get();
                underWay.countDown();
              }
            });
    underWay.await();

    region.revoke().get();
    pool.asSegment().fill((byte) 0);

    assertThat(failureOf(load)).cause().isInstanceOf(BatchFailedException.class);
    assertThat(fateOf(connection, 0, 10)).isEqualTo(Fate.ACKNOWLEDGED);
    assertZero(pool);
    if (fabric != Fabric.SOFT_ROCE) { // An emulated peer can need more than a second to answer.
      assertThat(connection.reconnects()).isZero();
    }
  }

  @Test
  void aFrozenPeerCannotHoldUpARevocationOrSeeWhatComesAfterIt() throws Exception {
    connect();
    RegisteredMemory pool = zeroes(owner, MIB);
    RegisteredMemory source = noise(client, 1, MIB);
    RegisteredMemory target = zeroes(client, MIB);
    PublishedRegion region = pool.publish(accepted, READ_WRITE);
    connection.get(region.handle(), whole(target), PATIENCE).get();
    CompletableFuture<Void> put;
    CompletableFuture<Void> get;

    try (AutoCloseable _ = holdWorker(connection)) {
      send(connection, 0, 10);
      get = connection.get(region.handle(), whole(target), PATIENCE);
      put = connection.put(region.handle(), whole(source), PATIENCE);
      region.close();
    }

    assertFails(get, INVALID_HANDLE, "revoked");
    assertFails(put, INVALID_HANDLE, "revoked");
    assertZero(pool);
    assertThat(atOwner.awaitTypes(1)).containsExactly(0);
  }

  @Test
  void nothingLandsAfterACancelOrATimeOut() throws Exception {
    connect();
    RegionHandle handle = noise(owner, 1, MIB).publish(accepted, READ).handle();
    RegisteredMemory target = zeroes(client, MIB);
    try (AutoCloseable _ = holdWorker(accepted)) {
      var cancelled = connection.get(handle, whole(target), PATIENCE, message(7, 10));
      var late = connection.get(handle, whole(target), Duration.ofMillis(50));
      var lateOutside =
          connection.get(handle, whole(target), PATIENCE).orTimeout(50, TimeUnit.MILLISECONDS);

      assertThat(failureOf(late))
          .isInstanceOf(TimeoutException.class)
          .hasMessageContaining("1048576 of its 1048576 bytes have not landed");
      assertThat(failureOf(lateOutside)).isInstanceOf(TimeoutException.class);
      assertThat(cancelled.cancel(false)).isTrue();
    }
    connection.get(handle, whole(zeroes(client, MIB)), PATIENCE, message(0, 10)).get();
    assertZero(target);
    assertThat(atOwner.awaitTypes(1)).containsExactly(0);

    // These are cancelled at whatever point they have reached.
    for (int _ : range(10)) {
      var _ = connection.get(handle, whole(target), PATIENCE).cancel(false);
      target.asSegment().fill((byte) 0);
      connection.get(handle, target.newBatch().add(0, 0, 0), PATIENCE, message(1, 10)).get();
      assertZero(target);
    }
  }

  @Test
  void handlersThatFillTheMemoryLimitCanStillGetAndPut() throws Exception {
    int objects = 8;
    try (ExecutorService oneThread = Executors.newSingleThreadExecutor()) {
      RegisteredMemory[] staging = new RegisteredMemory[1];
      Dispatcher pulling =
          (from, request) -> {
            RegionHandle handle = RegionHandle.of(request.front().toArray());
            from.get(handle, whole(staging[0]), PATIENCE).join();
            from.put(handle, whole(staging[0]), PATIENCE).join();
            request.reply(new Envelope(checksum(staging[0], 0, MIB)));
          };
      owner =
          start(
              builder("server", pulling)
                  .dispatchOn(oneThread)
                  .memoryLimit(16 * MIB)
                  .bind(anyPort()));
      staging[0] = zeroes(owner, MIB);
      client = client(atClient);
      connection = client.connect(owner.address());
      RegisteredMemory object = noise(client, 1, MIB);
      List<CompletableFuture<RetainedMessage>> replies = new ArrayList<>();
      for (int _ : range(objects)) {
        byte[] handle = object.publish(connection, READ_WRITE).handle().toArray();
        replies.add(connection.request(message(0, 2 * MIB).front(handle), PATIENCE));
      }
      for (CompletableFuture<RetainedMessage> reply : replies) {
        try (RetainedMessage answer = reply.get()) {
          assertThat(answer.type()).isEqualTo(checksum(object, 0, MIB));
        }
      }
      owner.close();
    }
  }

  @Test
  void batchesKeepWithinTheLimitsOfBothEnds() throws Exception {
    owner =
        start(builder("server", atOwner).maxMessageSize(5000).maxFrontSize(1024).bind(anyPort()));
    client = start(builder("client", atClient).maxPendingRequests(2));
    connection = client.connect(owner.address(), Policy.lossyClient());
    accepted = atOwner.awaitAccepted();
    RegisteredMemory pool = noise(owner, 1, 100_000);
    RegisteredMemory local = zeroes(client, 100_000);
    RegionHandle handle = pool.publish(accepted, READ).handle();
    int[] pages = shuffled(2000, 1);
    Batch batch = local.newBatch().addPages(50, pages, pages);
    CompletableFuture<?>[] two = new CompletableFuture<?>[2];

    try (AutoCloseable _ = holdWorker(accepted)) {
      Arrays.setAll(two, i -> connection.get(handle, i == 0 ? batch : whole(local), PATIENCE));
      assertThat(failureOf(connection.get(handle, batch, PATIENCE)))
          .isInstanceOf(BackPressureException.class)
          .hasMessageContaining("2 batches are under way");
    }
    CompletableFuture.allOf(two).get();

    assertSame(local, pool);
    assertThat(oneSided(connection)).as("a lossy connection has no keys").isZero();
  }

  @Test
  void aCloseFinishesItsBatchesAndTheEndOfASessionRevokesItsRegions() throws Exception {
    connect();
    RegisteredMemory pool = noise(owner, 1, 6 * MIB);
    RegisteredMemory local = zeroes(client, 6 * MIB);
    PublishedRegion region = pool.publish(accepted, READ);

    CompletableFuture<Void> inTime = connection.get(region.handle(), whole(local), PATIENCE);
    connection.close();
    CompletableFuture<Void> tooLate = connection.get(region.handle(), whole(local), PATIENCE);

    inTime.get();
    assertSame(local, pool);
    assertThat(failureOf(tooLate)).isInstanceOf(IOException.class).hasMessageContaining("closed");
    await("the revocation", () -> count(owner, Counter.REGIONS_PUBLISHED) == 0);
    region.close();
  }

  @Test
  void aDrainFinishesTheBatchesUnderWayAndThoseThatItsOwnRequestsNeed() throws Exception {
    atOwner.keeping = true;
    connect();
    RegisteredMemory object = noise(client, 1, MIB);
    RegisteredMemory early = zeroes(owner, MIB);
    RegisteredMemory late = zeroes(owner, MIB);
    RegionHandle handle = object.publish(connection, READ).handle();
    CompletableFuture<RetainedMessage> reply = connection.request(new Envelope(0), PATIENCE);
    CompletableFuture<Void> drained;

    try (RetainedMessage request = atOwner.kept.take()) {
      CompletableFuture<Void> before = accepted.get(handle, whole(early), PATIENCE);
      drained = async(() -> client.drain(PATIENCE));
      await(
          "the drain",
          () -> accepted.request(new Envelope(0), Duration.ofMillis(1)).isCompletedExceptionally());
      before.get();
      accepted.get(handle, whole(late), PATIENCE).get();
      request.reply(new Envelope(0));
    }
    reply.get().close();

    assertThat(Fate.of(failureOf(accepted.get(handle, whole(late), PATIENCE))))
        .isEqualTo(Fate.NEVER_SENT);
    drained.get();
    assertSame(early, object);
    assertSame(late, object);
  }

  @Test
  void allocatedMemoryIsFreedOnceItIsClosedAndItsBatchesAndSlicesHaveEnded() throws Exception {
    connect();
    RegionHandle handle = noise(owner, 1, MIB).publish(accepted, READ).handle();
    RegisteredMemory local = client.allocateRegistered(MIB);
    MemorySegment.Scope scope = local.asSegment().scope();
    DataBuffer slice = local.slice(0, MIB, () -> {});
    CompletableFuture<Void> batch;
    try (AutoCloseable _ = holdWorker(accepted)) {
      batch = connection.get(handle, whole(local), PATIENCE);
      local.close();
    }
    batch.get();

    try (slice) {
      connection.send(new Envelope(1).share(slice));
    }
    assertThat(atOwner.awaitTypes(1)).containsExactly(1);
    await("the memory to be freed", () -> !scope.isAlive());
  }

  @Test
  void aBatchFailsWithItsSessionAndAWorkerMayNotWaitForOne() throws Exception {
    connect();
    PublishedRegion region = zeroes(owner, MIB).publish(accepted, READ);
    try (AutoCloseable _ = holdWorker(accepted)) {
      CompletableFuture<Void> batch =
          connection.get(region.handle(), whole(zeroes(client, MIB)), PATIENCE);
      CompletableFuture<Void> waited = CompletableFuture.runAsync(batch::join, connection::execute);
      assertThat(failureOf(waited)).hasMessageContaining("A worker must not block");

      connection.markDown();
      assertThat(failureOf(batch)).isInstanceOf(IOException.class).hasMessageContaining("closed");
    }
  }

  private void connect() throws Exception {
    owner = server(atOwner);
    client = client(atClient);
    connection = client.connect(owner.address());
    accepted = atOwner.awaitAccepted();
  }
}
