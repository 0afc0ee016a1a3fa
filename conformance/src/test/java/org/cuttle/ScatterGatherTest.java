package org.cuttle;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.zip.CRC32C;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Data that leaves from a list of ranges, or lands in a list of buffers. */
@OnEveryFabric
class ScatterGatherTest extends Rig {
  /**
   * Each is a count of ranges and their length: a bundle, a whole frame, small parts, large ones.
   */
  private static final int[][] SHAPES = {{5, 20}, {10, 700}, {1024, 301}, {5, 150_001}};

  ScatterGatherTest(Fabric fabric) {
    super(fabric);
  }

  @Test
  void rangesOfEveryKindArriveAsOneRunInEveryKindOfMessage(@TempDir Path directory)
      throws Exception {
    Recorder atServer = new Recorder();
    Queue<MessageStream> served = new ConcurrentLinkedQueue<>();
    Queue<Envelope> replies = new ConcurrentLinkedQueue<>();
    Messenger server =
        server(
            (connection, message) -> {
              if (message.isStream()) {
                served.add(message.stream());
              } else {
                atServer.onMessage(connection, message);
                if (message.isRequest()) {
                  message.reply(replies.remove());
                }
              }
            });
    Messenger client = client(new Recorder());
    Connection connection = client.connect(server.address());
    try (FileChannel file = FileChannel.open(directory.resolve("data"), CREATE, READ, WRITE)) {
      for (int[] shape : SHAPES) {
        int size = shape[0] * shape[1];
        file.write(ByteBuffer.wrap(payload(size, size)), 0);
        try (DataBuffer own = filled(client, size);
            DataBuffer theirs = filled(server, size)) {
          Envelope list = mixed(shape, own, file);
          assertThat(connection.sendBlocking(list, PATIENCE)).isEqualTo(SendResult.ACCEPTED);
          CompletableFuture<Fate> lent = new CompletableFuture<>();
          assertThat(connection.lend(list, lent::complete)).isEqualTo(SendResult.ACCEPTED);
          assertThat(lent.get()).isEqualTo(Fate.ACKNOWLEDGED);
          assertThat(client.fanOut(List.of(connection), list, (_, _) -> {}))
              .containsExactly(SendResult.ACCEPTED);
          replies.add(mixed(shape, theirs, file));
          expect(connection.requestBlocking(list, PATIENCE), size);

          try (MessageStream stream = connection.openStream(new Envelope(0), PATIENCE)) {
            stream.sendBlocking(list);
            await("the stream", () -> !served.isEmpty());
            MessageStream handler = served.remove();
            expect(handler.receive(), size);
            handler.sendBlocking(mixed(shape, theirs, file));
            expect(stream.receive(), size);
          }
        }
      }
    }
    assertThat(atServer.faults).isEmpty();
    assertThat(atServer.received).hasSize(4 * SHAPES.length).allMatch(it -> it.size() == it.type());
  }

  @Test
  void sharedRangesAreNotCopiedAndSurviveABrokenLink() throws Exception {
    Faults faults = new Faults(1);
    Recorder atServer = new Recorder();
    Messenger server = start(builder("server", atServer, faults).bind(anyPort()));
    Messenger client = client(new Recorder());
    Connection connection = client.connect(server.address()).awaitConnected(PATIENCE);
    int part = 128 * KIB;
    try (DataBuffer whole = filled(client, 16 * part)) {
      Envelope list = new Envelope(16 * part);
      range(16).forEach(i -> list.append(whole, i * part, part));
      CompletableFuture<Fate> fate = new CompletableFuture<>();
      connection.send(list, fate::complete);
      assertThat(fate.get()).isEqualTo(Fate.ACKNOWLEDGED);
      if (sparesCopies() && !tls) {
        assertThat(connection.counters()).containsEntry(Counter.BYTES_COPIED, 0L);
      }
      faults.breakAfter(5 * part + 17);
      connection.send(list);
    }
    assertThat(atServer.awaitTypes(2)).containsOnly(16 * part);
    assertThat(faults.breaks()).isOne();
  }

  @Test
  void repliesMessagesAndStreamsLandInListsOfBuffers(@TempDir Path directory) throws Exception {
    Queue<DataBuffer> atServer = new ConcurrentLinkedQueue<>();
    Queue<DataBuffer> atClient = new ConcurrentLinkedQueue<>();
    Queue<MessageStream> served = new ConcurrentLinkedQueue<>();
    Messenger server =
        start(
            builder(
                    "server",
                    (_, message) -> {
                      if (message.isStream()) {
                        served.add(message.stream((_, _, _, _) -> atServer.remove()));
                      } else {
                        message.reply(Envelope.of(message)); // This sends a list on.
                      }
                    })
                .placement((_, _, _, _) -> atServer.remove())
                .bind(anyPort()));
    Messenger client = client(new Recorder());
    Connection connection = client.connect(server.address());
    for (int[] shape : SHAPES) {
      int size = shape[0] * shape[1];
      List<Scattered> lists = new ArrayList<>();
      range(4).forEach(i -> lists.add(new Scattered(i < 2 ? server : client, shape, i % 2 == 0)));
      atServer.addAll(List.of(lists.get(0).buffer, lists.get(1).buffer));
      atClient.add(lists.get(3).buffer);

      try (DataBuffer target = lists.get(2).buffer;
          RetainedMessage reply = connection.request(message(size, size), PATIENCE, target).get();
          FileChannel file = FileChannel.open(directory.resolve("" + size), CREATE, READ, WRITE)) {
        ByteBuffer expected = ByteBuffer.wrap(payload(size, size)).order(ByteOrder.LITTLE_ENDIAN);
        int across = shape[1] - 3;
        assertThat(reply.data().getLong(across)).isEqualTo(expected.getLong(across));
        assertThat(reply.data().getInt(across)).isEqualTo(expected.getInt(across));
        assertThat(reply.data().getByte(size - 1)).isEqualTo(expected.get(size - 1));
        assertThat(reply.data().toArray()).isEqualTo(expected.array());
        CRC32C crc = new CRC32C();
        crc.update(expected.array());
        assertThat(reply.data().checksum()).isEqualTo((int) crc.getValue());
        reply.data().writeTo(file, 0);
        assertThat(directory.resolve("" + size)).hasBinaryContent(expected.array());
      }
      try (MessageStream stream =
          connection.openStream(new Envelope(0), PATIENCE, (_, _, _, _) -> atClient.remove())) {
        stream.sendBlocking(message(size, size));
        await("the stream", () -> !served.isEmpty());
        MessageStream handler = served.remove();
        expect(handler.receive(), size);
        handler.sendBlocking(message(size, size));
        expect(stream.receive(), size);
      }
      for (Scattered list : lists) {
        assertThat(list.bytes()).isEqualTo(payload(size, size));
        await("the release of every part", () -> list.unreleased.get() == 0);
      }
    }
  }

  @Test
  void wrappedMemoryIsReleasedOnceWhenNoMessageHasIt() throws Exception {
    Recorder atServer = new Recorder();
    Messenger client = client(new Recorder());
    Connection connection = client.connect(server(atServer).address()).awaitConnected(PATIENCE);
    int size = 300_000;
    byte[] bytes = payload(size, size);
    ByteBuffer direct = ByteBuffer.allocateDirect(size).put(0, bytes);
    ByteBuffer[] parts = {ByteBuffer.wrap(bytes, 0, 1000), direct.slice(0, size).position(1000)};
    AtomicInteger released = new AtomicInteger();
    try (AutoCloseable _ = holdWorker(connection)) {
      try (DataBuffer wrapped =
          client.wrap(
              parts,
              () -> {
                MemorySegment.ofBuffer(direct).fill((byte) 0);
                released.incrementAndGet();
              })) {
        connection.send(new Envelope(size).share(wrapped));
        connection.send(new Envelope(size).append(wrapped, 0, 7).append(wrapped, 7, size - 7));
        assertThatThrownBy(
                () -> {
                  var _ = connection.request(new Envelope(0), PATIENCE, wrapped);
                })
            .hasMessageContaining("No data can land in this buffer");
        assertThatThrownBy(wrapped::asByteBuffer).hasMessageContaining("several parts");
      }
      assertThat(released).hasValue(0);
    }
    assertThat(atServer.awaitTypes(2)).containsOnly(size);
    await("the release", () -> released.get() > 0);
    client.close();
    assertThat(released).hasValue(1);
  }

  @Test
  void aListThatCannotBeSentThrowsAndKeepsNothing(@TempDir Path directory) throws Exception {
    Messenger client = client(new Recorder());
    Connection connection = client.connect(server(new Recorder()).address());
    try (DataBuffer open = client.allocate(MIB);
        FileChannel empty = FileChannel.open(directory.resolve("empty"), CREATE, READ, WRITE)) {
      DataBuffer closed = client.allocate(10);
      Envelope stale = new Envelope(0).append(open).append(closed);
      closed.close();
      assertThatThrownBy(() -> connection.send(stale)).hasMessageContaining("has been closed");
      assertThatThrownBy(() -> client.concat(List.of(open, closed)))
          .hasMessageContaining("has been closed");
      assertThatThrownBy(() -> connection.send(new Envelope(0).append(open).append(empty, 0, 10)))
          .hasMessageContaining("it ends before byte 10");
      ByteBuffer[] tooMany =
          Collections.nCopies(65_537, ByteBuffer.allocate(1)).toArray(ByteBuffer[]::new);
      assertThatThrownBy(() -> new Envelope(0).append(tooMany))
          .hasMessageContaining("at most 65536 ranges");
    }
  }

  private static DataBuffer filled(Messenger messenger, int size) {
    DataBuffer buffer = messenger.allocate(size);
    buffer.asByteBuffer().put(payload(size, size));
    return buffer;
  }

  /** Returns a message whose ranges come from each kind of source in turn. */
  private static Envelope mixed(int[] shape, DataBuffer buffer, FileChannel file) {
    int length = shape[1];
    byte[] heap = payload(buffer.length(), buffer.length());
    Envelope list = new Envelope(heap.length).data(heap, 0, length);
    for (int i = 1, at = length; i < shape[0]; i++, at += length) {
      switch (i % 64 == 4 ? 4 : i % 4) {
        case 0 -> list.append(ByteBuffer.wrap(heap, at, length));
        case 1 -> list.append(buffer, at, length);
        case 2 -> list.append(buffer.asSegment().asSlice(at, length));
        case 3 ->
            list.append(
                buffer.asByteBuffer().slice(at, 1),
                buffer.asByteBuffer().slice(at + 1, length - 1));
        default -> list.append(file, at, length);
      }
    }
    return list;
  }

  private static void expect(RetainedMessage message, int size) {
    try (message) {
      assertThat(message.data().length()).isEqualTo(size);
      assertThat(isIntact(message)).isTrue();
    }
  }

  /** A list of parts that lie in memory in the opposite order: registered, or only wrapped. */
  private static final class Scattered {
    final DataBuffer buffer;
    final AtomicInteger unreleased = new AtomicInteger();
    private final List<MemorySegment> parts = new ArrayList<>();

    Scattered(Messenger messenger, int[] shape, boolean isRegistered) {
      MemorySegment memory = Arena.ofAuto().allocate((long) shape[0] * shape[1]);
      List<DataBuffer> buffers = new ArrayList<>();
      try (RegisteredMemory registered = messenger.register(memory)) {
        for (long at = memory.byteSize() - shape[1]; at >= 0; at -= shape[1]) {
          parts.add(memory.asSlice(at, shape[1]));
          unreleased.incrementAndGet();
          buffers.add(
              isRegistered
                  ? registered.slice(at, shape[1], unreleased::decrementAndGet)
                  : messenger.wrap(parts.getLast().asByteBuffer(), unreleased::decrementAndGet));
        }
      }
      buffer = messenger.concat(buffers);
      buffers.forEach(DataBuffer::close);
    }

    byte[] bytes() {
      ByteBuffer all = ByteBuffer.allocate(buffer.length());
      parts.forEach(part -> all.put(part.asByteBuffer()));
      return all.array();
    }
  }
}
