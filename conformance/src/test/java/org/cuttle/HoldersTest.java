package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.Token;
import org.cuttle.metrics.Counter;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Those who keep memory that is not theirs. The checks sit above the transport, so TCP serves for
 * all.
 */
class HoldersTest extends Rig {
  private final Recorder atServer = Recorder.keeping();

  HoldersTest() {
    super(Fabric.TCP);
  }

  @Test
  void twoThousandPeersStalledInsideAFrameStopNobody() throws Exception {
    Messenger server = server(atServer);
    int idle = server.memory().chunksInUse();
    List<RawPeer> stalled = new ArrayList<>();
    try {
      for (int i : range(2000)) {
        stalled.add(new RawPeer(server.address()).connect(new Token(1, i)));
        stalled.getLast().frame(Header.MESSAGE, RawPeer.MESSAGES, ByteBuffer.allocate(0), 4000);
        stalled.getLast().write(new byte[1000]);
      }
      await("their parts", () -> server.counters().get(Counter.BLOCKS_IN_USE) >= 2000);
      assertThat(server.memory().chunksInUse()).isEqualTo(idle);
      sendAll(client(new Recorder()).connect(server.address()), 0, 100, 10_000);
      assertThat(atServer.awaitTypes(100)).isEqualTo(range(100));
    } finally {
      for (RawPeer peer : stalled) {
        peer.close();
      }
      server.markDownAll();
    }
  }

  @Test
  void aBufferThatIsNeverClosedIsReportedAndOneThatIsIsNot() throws Exception {
    try (Messenger server =
        builder(
                "server",
                (_, message) -> {
                  message.retain().close();
                  message.retain();
                })
            .leakDetection(true)
            .bind(anyPort())
            .start()) {
      server.allocate(10).close();
      server.allocate(10);
      server.memory().send().takeChunk();
      assertThat(fateOf(client(new Recorder()).connect(server.address()), 0, 10))
          .isEqualTo(Fate.ACKNOWLEDGED);
      await(
          "the reports",
          () -> {
            System.gc();
            return server.counters().get(Counter.LEAKS) >= 3;
          });
      assertThat(server.counters()).containsEntry(Counter.LEAKS, 3L);
    }
  }

  @Test
  void memoryStaysValidAfterItsMessengerHasClosed() throws Exception {
    Messenger server = server(atServer);
    Connection connection = client(new Recorder()).connect(server.address());
    for (int size : List.of(10, 100_000, 8 * MIB)) {
      assertThat(fateOf(connection, size, size)).isEqualTo(Fate.ACKNOWLEDGED);
    }
    try (DataBuffer buffer = server.allocate(8 * MIB)) {
      server.close();
      System.gc();
      assertThat(buffer.asByteBuffer().putLong(0, 7).getLong(0)).isEqualTo(7);
      assertThat(atServer.kept).hasSize(3).allMatch(Rig::isIntact);
    }
  }

  @Test
  void pinningAndPlacementAreHarmlessWhereTheSystemRefuses() throws Exception {
    Messenger server =
        start(
            builder("server", atServer)
                .pinWorkers(1023)
                .memoryNear("no_such_device")
                .bind(anyPort()));
    assertThat(fateOf(client(new Recorder()).connect(server.address()), 0, 10))
        .isEqualTo(Fate.ACKNOWLEDGED);
  }

  @Test
  void anEnvelopeStillPointsAtItsOwnBytesAfterAFanOutAndALoan() throws Exception {
    Messenger client = client(new Recorder());
    Connection connection =
        client
            .connect(server(atServer).address().toString(), Policy.lossyClient())
            .awaitConnected(PATIENCE);
    ByteBuffer bytes = ByteBuffer.allocateDirect(5000).put(0, payload(0, 5000));
    Envelope envelope = new Envelope(0).data(bytes);
    client.fanOut(List.of(connection), envelope, (_, _) -> {});
    bytes.put(0, payload(1, 5000));
    CompletableFuture<Fate> loan = new CompletableFuture<>();
    connection.lend(envelope.type(1), loan::complete);
    assertThat(loan).succeedsWithin(PATIENCE).isEqualTo(Fate.ACKNOWLEDGED);
    bytes.put(0, payload(2, 5000));
    connection.send(envelope.type(2));
    bytes.put(0, payload(3, 5000));

    assertThat(atServer.awaitTypes(3)).isEqualTo(range(3));
    assertThat(atServer.kept).allMatch(Rig::isIntact);
  }

  @Test
  void readingAFileIntoABundleIsNoCopy(@TempDir Path directory) throws Exception {
    Connection connection =
        client(new Recorder()).connect(server(atServer).address()).awaitConnected(PATIENCE);
    try (FileChannel file =
        FileChannel.open(Files.write(directory.resolve("small"), payload(0, 100)))) {
      connection.execute(() -> connection.send(new Envelope(0).data(file, 0, 100)));
      atServer.awaitTypes(1);
    }
    assertThat(connection.counters()).containsEntry(Counter.BYTES_COPIED, 0L);
  }
}
