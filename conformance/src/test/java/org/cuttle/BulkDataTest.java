package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BiConsumer;
import java.util.zip.CRC32C;
import org.cuttle.metrics.Counter;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Buffers, placement, files and checksums, which work alike on every transport. */
@OnEveryFabric
class BulkDataTest extends Rig {
  private static final List<Integer> SIZES = List.of(1, 4096, 20_000, MIB);

  private final Recorder atServer = Recorder.keeping();
  private final Recorder atClient = new Recorder();

  BulkDataTest(Fabric fabric) {
    super(fabric);
  }

  private static int crc32c(byte[] bytes) {
    CRC32C crc = new CRC32C();
    crc.update(bytes);
    return (int) crc.getValue();
  }

  @Test
  void dataOfAnySizeLandsWhereThePlacementSays() throws Exception {
    AtomicReference<Messenger> server = new AtomicReference<>();
    Map<Integer, Long> chosen = new ConcurrentHashMap<>();
    server.set(
        start(
            builder("server", atServer)
                .bind(anyPort())
                .placement(
                    (_, type, front, length) -> {
                      DataBuffer buffer = server.get().allocate(length);
                      chosen.put(type + front.get(0), buffer.asSegment().address());
                      return buffer;
                    })));
    Connection connection = client(atClient).connect(server.get().address());
    for (int size : SIZES) {
      connection.send(message(size, size).front(new byte[] {7}));
      try (RetainedMessage message = atServer.kept.take()) {
        assertThat(message.data().asSegment().address()).isEqualTo(chosen.get(size + 7));
        assertThat(chosen.get(size + 7) % 4096).isZero();
      }
    }
  }

  @Test
  void aPlacementThatThrowsOrIsTooSmallLosesNothing() throws Exception {
    Messenger client = client(atClient);
    Messenger server =
        start(
            builder("server", atServer)
                .bind(anyPort())
                .placement((_, type, _, _) -> client.allocate(10 / type)));
    sendAll(client.connect(server.address()), 0, 2, 100_000);
    assertThat(atServer.awaitTypes(2)).containsExactly(0, 1);
  }

  @Test
  void aReplyLandsInTheBufferThatItsRequestNamedOrElseFailsIt() throws Exception {
    Messenger client = client(atClient);
    Connection connection = client.connect(server(Recorder.echoing()).address());
    for (int size : SIZES) {
      try (DataBuffer buffer = client.allocate(size);
          RetainedMessage reply = connection.request(message(size, size), PATIENCE, buffer).get()) {
        assertThat(isIntact(reply)).isTrue();
        assertThat(reply.data().asSegment().address()).isEqualTo(buffer.asSegment().address());
      }
      try (DataBuffer small = client.allocate(size - 1)) {
        assertThat(CallTest.failureOf(connection.request(message(size, size), PATIENCE, small)))
            .hasMessageContaining("its reply has " + size + " bytes")
            .extracting(Fate::of)
            .isEqualTo(Fate.ACKNOWLEDGED);
      }
    }
  }

  @Test
  void aRequestThatFailsLetsGoOfItsBuffer() throws Exception {
    Messenger client = client(atClient);
    Connection connection = client.connect(server(atServer).address());
    Semaphore released = new Semaphore(0);
    try (RegisteredMemory memory = client.register(Arena.ofAuto().allocate(4096));
        DataBuffer buffer = memory.slice(0, 4096, released::release)) {
      connection.request(message(0, 1), PATIENCE, buffer).cancel(false);
      assertThatThrownBy(
              () -> connection.request(message(1, 1), Duration.ofMillis(1), buffer).get())
          .hasCauseInstanceOf(TimeoutException.class);
      Future<?> cutShort = connection.request(message(2, 1), PATIENCE, buffer);
      connection.markDown();
      assertThatThrownBy(cutShort::get).hasCauseInstanceOf(IOException.class);
      assertThat(connection.request(message(3, 1), PATIENCE, buffer)).isCompletedExceptionally();
      assertThat(released.availablePermits()).isZero();
    }
    released.acquire();
  }

  @Test
  void noByteLandsInABufferAfterItsRequestIsCancelled() throws Exception {
    endInsideAReply((_, reply) -> reply.cancel(false));
  }

  @Test
  void noByteLandsInABufferAfterAWorkerHasCancelledItsRequest() throws Exception {
    endInsideAReply((connection, reply) -> connection.execute(() -> reply.cancel(false)));
  }

  @Test
  void noByteLandsInABufferAfterItsRequestHasTimedOut() throws Exception {
    endInsideAReply((_, reply) -> reply.completeExceptionally(new TimeoutException()));
  }

  /**
   * Freezes the server once its reply has begun to land, ends the request, and lets the server go
   * on. An RDMA device may read all of the reply with no help from the server, and then the request
   * succeeds.
   */
  private void endInsideAReply(BiConsumer<Connection, CompletableFuture<?>> end) throws Exception {
    byte[] object = new byte[12 * MIB];
    Arrays.fill(object, (byte) 1);
    Messenger server =
        server((_, request) -> request.reply(new Envelope(0).data(object, 0, request.type())));
    Messenger client = client(atClient);
    Connection connection = client.connect(server.address());
    connection.requestBlocking(new Envelope(0), PATIENCE).close();
    Semaphore frozen = new Semaphore(0);
    Semaphore thaw = new Semaphore(0);
    try (DataBuffer buffer = client.allocate(object.length)) {
      MemorySegment bytes = buffer.asSegment().fill((byte) 0);
      CompletableFuture<RetainedMessage> reply =
          connection.request(new Envelope(object.length), PATIENCE, buffer);
      connection.execute(
          new Runnable() {
            @Override
            public void run() {
              if (bytes.get(ValueLayout.JAVA_BYTE, 0) == 0) {
                var _ = connection.schedule(this, Duration.ofNanos(1));
                return;
              }
              Semaphore stopped = new Semaphore(0);
              server
                  .connections()
                  .getFirst()
                  .execute(
                      () -> {
                        stopped.release();
                        thaw.acquireUninterruptibly();
                      });
              stopped.acquireUninterruptibly();
              frozen.release();
            }
          });
      frozen.acquire();
      try {
        end.accept(connection, reply);
        await("the request's end", reply::isDone);
        bytes.fill((byte) 0);
      } finally {
        thaw.release();
      }
      var _ = reply.thenAccept(RetainedMessage::close);
      connection.requestBlocking(new Envelope(MIB), PATIENCE).close();
      assertThat(bytes.mismatch(MemorySegment.ofArray(new byte[object.length]))).isEqualTo(-1);
    }
  }

  @Test
  void aSharedBufferMayBeClosedAsSoonAsItIsSent() throws Exception {
    Messenger client = client(atClient);
    Connection connection = client.connect(server(atServer).address());
    Envelope envelope = new Envelope(5);
    try (DataBuffer buffer = client.allocate(MIB + 9)) {
      buffer.asByteBuffer().put(9, payload(5, MIB));
      connection.send(envelope.share(buffer, 9, MIB));
    }
    assertThatThrownBy(() -> connection.send(envelope)).hasMessage("This buffer has been closed");
    assertThat(atServer.awaitTypes(1)).containsExactly(5);
    assertThat(count(client, Counter.BYTES_COPIED) == 0)
        .as("nothing was copied")
        .isEqualTo(sparesCopies());
  }

  @Test
  void memoryThatCouldBeFreedUnderADeviceIsNotRegistered() throws Exception {
    Messenger client = client(atClient);
    try (Arena shared = Arena.ofShared();
        Arena confined = Arena.ofConfined()) {
      for (MemorySegment memory :
          List.of(
              shared.allocate(8),
              confined.allocate(8),
              MemorySegment.ofBuffer(shared.allocate(8).asByteBuffer()),
              MemorySegment.ofArray(new byte[8]),
              Arena.ofAuto().allocate(8).asReadOnly())) {
        assertThatThrownBy(() -> client.register(memory)).hasMessageContaining("Arena.ofAuto()");
      }
    }
    client.register(MemorySegment.ofBuffer(ByteBuffer.allocateDirect(8))).close();
  }

  @Test
  void aMappedFileIsRefusedWithAdviceThatWorks(@TempDir Path folder) throws Exception {
    Recorder receiver = new Recorder();
    Messenger client = client(new Recorder());
    try (FileChannel file =
        FileChannel.open(
            Files.write(folder.resolve("pool"), payload(1, MIB)),
            StandardOpenOption.READ,
            StandardOpenOption.WRITE)) {
      MemorySegment mapping = file.map(FileChannel.MapMode.READ_WRITE, 0, MIB, Arena.ofAuto());
      assertThatThrownBy(() -> client.register(mapping))
          .hasMessageContainingAll("mapped file", "Envelope.data")
          .hasMessageNotContaining("ofAuto");
      client.connect(server(receiver).address()).send(new Envelope(1).data(mapping));
      assertThat(receiver.awaitTypes(1)).containsExactly(1);
    }
  }

  @Test
  void sendsARangeOfAFileAndSaysIfThatIsShort(@TempDir Path dir) throws Exception {
    Connection connection = client(atClient).connect(server(atServer).address());
    try (FileChannel file =
        FileChannel.open(
            Files.createFile(dir.resolve("f")),
            StandardOpenOption.READ,
            StandardOpenOption.WRITE)) {
      for (int size : SIZES) {
        file.write(ByteBuffer.wrap(payload(size, size)), 100);
        assertThatThrownBy(() -> connection.send(new Envelope(0).data(file, 101, size)))
            .isInstanceOf(UncheckedIOException.class)
            .hasMessageContaining("ends before byte " + (size + 101));
        connection.send(new Envelope(size).data(file, 100, size));
      }
    }
    assertThat(atServer.awaitTypes(SIZES.size())).isEqualTo(SIZES);
  }

  @Test
  void aChecksumIsOfferedOnReceiveAndBelievedOnSend() throws Exception {
    Connection connection =
        client(atClient).connect(server(atServer).address(), Policy.lossyClient());
    for (int size : SIZES) {
      connection.send(message(size, size).checksum(crc32c(payload(size, size))));
      try (RetainedMessage message = atServer.kept.take()) {
        assertThat(message.data().checksum()).isEqualTo(crc32c(payload(size, size)));
      }
    }
    connection.send(message(0, 100_000).checksum(1));
    atServer.awaitEvent("reset");
    assertThat(atServer.causes.element()).hasMessageContaining("fails its checksum");
    assertThat(atServer.types()).isEqualTo(SIZES);
  }

  @Test
  void aPlacementThatMarksItsConnectionDownHarmsNoOther() throws Exception {
    Messenger server =
        start(
            builder("server", atServer)
                .bind(anyPort())
                .placement(
                    (connection, type, _, _) -> {
                      if (type < 0) {
                        connection.markDown();
                      }
                      return null;
                    }));
    Messenger client = client(atClient);
    Connection steady = client.connect(server.address());
    try (Log log = new Log()) {
      for (int type : range(5)) {
        send(steady, type, 100_000);
        assertThat(fateOf(client.connect(server.address(), Policy.lossyClient()), -1, 100_000))
            .isNotEqualTo(Fate.ACKNOWLEDGED);
      }
      assertThat(atServer.awaitTypes(5)).isEqualTo(range(5));
      assertThat(log.text()).doesNotContain("NullPointerException");
    }
    assertThat(steady.reconnects()).isZero();
  }
}
