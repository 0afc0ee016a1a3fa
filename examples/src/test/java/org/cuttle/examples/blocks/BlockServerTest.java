package org.cuttle.examples.blocks;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.BiConsumer;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.RequestFailedException;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class BlockServerTest {
  private final Queue<Throwable> engineFailures = new ConcurrentLinkedQueue<>();
  private static final Duration PATIENCE = Duration.ofMinutes(4);

  @TempDir Path directory;

  @Test
  void aBadRequestGetsAClearErrorAndChangesNothing() throws Exception {
    Path served = Files.write(directory.resolve("served"), new byte[100]);
    try (Messenger server = BlockServer.start(builder().bind("tcp://127.0.0.1:0"), served);
        Messenger client = builder().start()) {
      Connection connection = client.connect(server.address());
      BiConsumer<Envelope, String> refused =
          (request, why) ->
              assertThatThrownBy(() -> connection.requestBlocking(request, PATIENCE))
                  .isInstanceOf(RequestFailedException.class)
                  .hasMessageContaining(why);
      for (long offset : List.of(-1L, 99L, Long.MAX_VALUE)) {
        String why = "2 bytes at offset " + offset + " lie outside its 100";
        refused.accept(BlockProtocol.envelope(BlockProtocol.READ, offset, 2), why);
        refused.accept(
            BlockProtocol.envelope(BlockProtocol.WRITE, offset, 2).data(new byte[] {1, 1}), why);
      }
      refused.accept(BlockProtocol.envelope(BlockProtocol.READ, 0, -1), "cannot have -1 bytes");
      refused.accept(BlockProtocol.envelope(BlockProtocol.RESIZE, -1, 0), "offset -1");
      refused.accept(new Envelope(99), "no request of type 99");
    }
    assertThat(served).hasBinaryContent(new byte[100]);
  }

  @Test
  @Tag("device")
  void overRdmaNoByteIsCopiedThoughTheLinkIsCut() throws Exception {
    long size = 24 << 20;
    Path original = TestFiles.random(directory.resolve("original"), size);
    Path copy = directory.resolve("copy");
    Faults faults = new Faults(1).breakOneIn(16);
    try (Messenger server =
            BlockServer.start(
                builder()
                    .transport(faults.wrap("rdma"))
                    .bind("rdma://" + System.getenv("ROCE_ADDR") + ":0"),
                directory.resolve("served"));
        Messenger client = builder().transport(faults.wrap("rdma")).start();
        FileChannel from = FileChannel.open(original);
        FileChannel to = FileChannel.open(copy, CREATE, WRITE)) {
      BlockClient blocks =
          new BlockClient(client.connect(server.address()), PATIENCE, (_, _) -> {});
      blocks.put(from);
      blocks.get(to, blocks.size());
      System.out.println("The link was cut " + faults.breaks() + " times");
      assertThat(faults.breaks()).isGreaterThanOrEqualTo(5);
      for (Messenger end : List.of(server, client)) {
        assertThat(end.counters().get(Counter.BYTES_COPIED)).isZero();
        assertThat(end.counters().get(Counter.BYTES_ONE_SIDED)).isGreaterThan(size / 2);
      }
    }
    assertThat(TestFiles.sha256(copy)).isEqualTo(TestFiles.sha256(original));
  }

  private MessengerBuilder builder() {
    return Messenger.builder("blocks")
        .errorHandler(engineFailures::add)
        .handshakeTimeout(PATIENCE)
        .silenceTimeout(PATIENCE);
  }

  @AfterEach
  void noEngineFailed() {
    assertThat(engineFailures).isEmpty();
  }
}
