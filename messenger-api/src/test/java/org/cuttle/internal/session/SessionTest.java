package org.cuttle.internal.session;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.cuttle.internal.budget.MemoryLimit;
import org.cuttle.internal.budget.QueueAccount;
import org.cuttle.internal.budget.Use;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.BlockPool;
import org.cuttle.internal.buffer.ChunkAllocator;
import org.cuttle.internal.buffer.ClusterFactory;
import org.cuttle.internal.frame.Checksum;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.Sizes;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.memory.Cluster;
import org.cuttle.memory.HugePages;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * One session, with the test as its peer. Each row of a table is what happens, and then all that
 * the session does about it. Frames are in capitals. All of it is on the stream of normal messages.
 *
 * <p>A bundled message moves its stream by 12 bytes and its data, and any other by 24 and its data.
 */
class SessionTest {
  private static final int STREAM = Streams.of(Streams.NORMAL, 0);
  private static final int CHUNK_BYTES = 4096;

  private final BlockPool pool =
      new BlockPool(new ClusterFactory(HugePages.OFF, _ -> {}, _ -> {}), () -> {});
  private final MemoryLimit limit = new MemoryLimit(64 << 20, () -> {}, Set.of());
  private final Workspace workspace =
      new Workspace(
          new ChunkAllocator(Cluster.allocate(CHUNK_BYTES, 16, HugePages.OFF)), pool, limit);
  private final QueueAccount queued =
      new QueueAccount(limit.shareOf(limit.self(), Use.QUEUED, 0, false), 0, () -> {});
  private final List<String> seen = new ArrayList<>();
  private final Session session =
      new Session(
          workspace,
          new Fates(),
          new Arrivals(),
          new Counters(),
          Session.MIN_WINDOW_BYTES,
          new Sizes(1024, 1 << 20));
  private long nowNanos;
  private boolean linked;

  @AfterEach
  void everythingComesBack() {
    session.abandon();
    workspace.releaseScratch(_ -> true);
    queued.close();
    assertThat(pool.inUse()).isZero();
    assertThat(limit.usedBytes()).isZero();
  }

  @Test
  void smallMessagesShareABundleAndATrackedOneIsSettledByItsAcknowledgement() {
    play(
        """
      SYNC 0 1000   |
      send 8 8      | BUNDLE 40
      track 6       | MESSAGE 6
      ACK 40 1000   |
      ACK 70 1000   | acknowledged
      """);
  }

  @Test
  void aSenderStopsAtItsWindowAndAsksOnceForMore() {
    play(
        """
      SYNC 0 50     |
      send 8 8 8    | BUNDLE 40, DEMAND 60
      send 8        |
      ACK 40 60     | BUNDLE 20, DEMAND 80
      ACK 60 1000   | BUNDLE 20
      """);
  }

  @Test
  void aRecallIsAnsweredAndTheCreditIsThenGone() {
    play(
        """
      SYNC 0 1000   |
      RECALL        | DEMAND 0
      send 8        | DEMAND 20
      ACK 0 1000    |
      ACK 0 1020    | BUNDLE 20
      """);
  }

  @Test
  void aResumeSendsAgainOnlyWhatThePeerLacks() {
    play(
        """
      SYNC 0 1000   |
      send 8 8 8    | BUNDLE 60
      break         |
      send 8        |
      SYNC 20 1000  | BUNDLE 40, BUNDLE 20
      """);
  }

  @Test
  void aLargeMessageWaitsForAWindowThatCoversItAndResumesAtAnyByte() {
    play(
        """
      SYNC 0 5000      |
      track 10000      | MESSAGE 10000
      ACK 0 10024      | FRAGMENT 10000
      break            |
      SYNC 7025 20000  | FRAGMENT 2999
      ACK 10024 20000  | acknowledged
      """);
  }

  @Test
  void aMessagePastItsDeadlineIsDroppedOrCancelled() {
    play(
        """
      SYNC 0 100    |
      expiring 9000 | MESSAGE 9000
      expiring 10   |
      later         | dropped, dropped, CANCEL
      send 8        | BUNDLE 20
      """);
  }

  @Test
  void theEndOfASessionSaysWhichMessagesThePeerMayHave() {
    play(
        """
      SYNC 0 45     |
      send 8 8 8    | BUNDLE 40, DEMAND 60
      ACK 20 45     |
      abandon       | unknown, never sent
      """);
  }

  @Test
  void anAcknowledgementIsDelayedUnlessItIsAskedFor() {
    play(
        """
      SYNC 0 0      |
      MESSAGE 6     | delivered 6
      URGENTLY 6    | delivered 6, ACK 60
      """);
  }

  @Test
  void fragmentsAreDeliveredAsOneMessageAndACancelledOneIsNot() {
    play(
        """
      SYNC 0 0      |
      BEGIN 3000    |
      FRAGMENT 1000 |
      FRAGMENT 2000 | delivered 3000
      BEGIN 3000    |
      CANCEL        |
      URGENTLY 0    | delivered 0, ACK 3073
      """);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
     send 8     | ACK 21 1000   | it acknowledges position 21 of stream 2, outside 0 to 20
     send 8     | SYNC 7 1000   | it resumes stream 2 inside a frame
     send 8     | FRAGMENT 1    | a fragment on stream 2 belongs to no message
     BEGIN 10   | FRAGMENT 11   | a fragment on stream 2 belongs to no message
     BEGIN 10   | MESSAGE 1     | a message on stream 2 starts inside another
     MESSAGE 1  | CANCEL        | it cancels a message on stream 2 that it cannot
     MESSAGE 1  | MESSAGE 99999 | it overruns the window of stream 2
     MESSAGE 1  | BEGIN 1048577 | over the limits
     MESSAGE 1  | RETURN 999999 | it returns credit that it does not have
     """)
  void aFrameOutOfPlaceIsRefusedByName(String before, String frame, String complaint) {
    step("SYNC 0 1000");
    step(before);
    assertThat(step(frame)).startsWith("refused").contains(complaint);
  }

  private void play(String table) {
    table
        .lines()
        .map(row -> row.split("\\|", -1))
        .forEach(row -> assertThat(step(row[0].strip())).as(row[0]).isEqualTo(row[1].strip()));
  }

  private String step(String what) {
    seen.clear();
    List<String> words = List.of(what.split(" ", -1));
    try {
      act(words.getFirst(), words.stream().skip(1).mapToInt(Integer::parseInt).toArray());
      write();
    } catch (IOException e) {
      seen.add("refused: " + e.getMessage());
    }
    return String.join(", ", seen);
  }

  private void act(String verb, int[] n) throws IOException {
    switch (verb) {
      case "send" ->
          IntStream.of(n).forEach(bytes -> enqueue(bytes, null, MessageDescriptor.NO_DEADLINE));
      case "track" -> enqueue(n[0], "tracker", MessageDescriptor.NO_DEADLINE);
      case "expiring" -> enqueue(n[0], null, nowNanos + 1);
      case "later" -> session.expire(++nowNanos);
      case "break" -> {
        session.detach();
        linked = false;
      }
      case "abandon" -> {
        session.abandon();
        linked = false;
      }
      case "SYNC" -> sync(n[0], n[1]);
      case "ACK" -> receive(Header.ACK, 0, 0, n[0], n[1]);
      case "RETURN" -> receive(Header.DEMAND, 0, 0, 0, n[0]);
      case "RECALL" -> receive(Header.RECALL, 0, 0);

      case "MESSAGE" -> receive(Header.MESSAGE, 0, n[0]);
      case "URGENTLY" -> receive(Header.MESSAGE, Header.ACK_NOW, n[0]);
      case "BEGIN" -> receive(Header.MESSAGE, Header.FRAGMENTED, n[0]);
      case "FRAGMENT" -> receive(Header.FRAGMENT, 0, n[0]);
      default -> throw new IllegalArgumentException(verb);
    }
  }

  private void enqueue(int bytes, Object tracker, long deadlineNanos) {
    MessageDescriptor message = new MessageDescriptor();
    message.kind = Header.MESSAGE;
    message.stream = STREAM;
    message.tracker = tracker;
    message.deadlineNanos = deadlineNanos;
    message.data.set(new byte[bytes], 0, bytes);
    session.enqueue(message);
  }

  private void sync(long position, long windowEnd) throws IOException {
    session.positions(limit.self());
    ByteBuffer positions = ByteBuffer.allocate(Streams.COUNT * Session.POSITION_BYTES);
    session.attach(
        positions
            .putLong(STREAM * Session.POSITION_BYTES, position)
            .putLong(STREAM * Session.POSITION_BYTES + 8, windowEnd),
        new Sizes(1024, 1 << 20));
    linked = true;
  }

  /**
   * Data is all zeroes. Every message that comes in fragments and is finished has 3,000 of them.
   */
  private void receive(int kind, int flags, int dataBytes, long... front) throws IOException {
    Header header = new Header().reset(kind, STREAM | flags, 0);
    header.frontLength = front.length * Long.BYTES;
    header.dataLength = dataBytes;
    header.dataChecksum = new Checksum().of(ByteBuffer.allocate(3000), 0, 3000);
    session.admit(header);
    if (kind == Header.FRAGMENT) {
      session.landing(header, dataBytes).put(new byte[dataBytes]);
      session.onLanded(header, dataBytes);
      return;
    }
    ByteBuffer bytes = ByteBuffer.allocate(header.frameBytes()).order(LITTLE_ENDIAN);
    bytes.asLongBuffer().put(front);
    session.onFrame(header, bytes, 0);
  }

  private void write() {
    while (linked && session.mayHaveOutput()) {
      GatherList gather = workspace.takeGather();
      session.fill(gather, nowNanos);
      ByteBuffer out = ByteBuffer.allocate(1 << 16).order(LITTLE_ENDIAN);
      for (int i = 0; i < gather.pieces().count(); i++) {
        out.put(gather.pieces().select(i));
      }
      workspace.recycle(gather);
      session.onWritten();
      Header header = new Header();
      for (int at = 0; at < out.position(); at += header.frameBytes()) {
        header.read(out, at);
        seen.add(
            switch (header.kind) {
              case Header.BUNDLE -> "BUNDLE " + header.dataLength;
              case Header.MESSAGE -> "MESSAGE " + header.dataLength;
              case Header.FRAGMENT -> "FRAGMENT " + header.dataLength;
              case Header.ACK -> "ACK " + out.getLong(at + Header.BYTES);
              case Header.DEMAND -> "DEMAND " + out.getLong(at + Header.BYTES);

              default -> "kind " + header.kind;
            });
      }
    }
  }

  private final class Fates implements SendListener {
    @Override
    public void onAcknowledged(Object tracker) {
      seen.add("acknowledged");
    }

    @Override
    public void onUndelivered(MessageDescriptor message, boolean started) {
      seen.add(started ? "unknown" : "never sent");
    }

    @Override
    public void onDropped(MessageDescriptor message) {
      seen.add("dropped");
    }

    @Override
    public void onDequeued(int stream, long bytes) {}

    @Override
    public QueueAccount accountOf(int stream, boolean wanted) {
      return queued;
    }

    @Override
    public boolean tryStart(Object tracker) {
      return true;
    }

    @Override
    public boolean isWithdrawn(Object tracker) {
      return false;
    }
  }

  private final class Arrivals implements ReceiveListener {
    @Override
    public void onMessage(MessageDescriptor message, ReceiveWindow window) {
      seen.add("delivered " + message.data.length());
    }

    @Override
    public void onOffer(int stream, long key, int bytes) {}

    @Override
    public Block place(MessageDescriptor message, int length) {
      return null;
    }

    @Override
    public void onWindowMayOpen() {}
  }
}
