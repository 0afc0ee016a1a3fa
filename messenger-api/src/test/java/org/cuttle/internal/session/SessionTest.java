package org.cuttle.internal.session;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.agrona.collections.LongHashSet;
import org.cuttle.Priority;
import org.cuttle.internal.budget.MemoryLimit;
import org.cuttle.internal.budget.QueueAccount;
import org.cuttle.internal.budget.Use;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.BlockPool;
import org.cuttle.internal.buffer.ChunkAllocator;
import org.cuttle.internal.buffer.ClusterFactory;
import org.cuttle.internal.frame.Bundle;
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
 * the session does about it. Frames are in capitals. All of it is on one circuit, which is that of
 * normal messages unless the test chooses that of their replies, or a row names another with "on".
 *
 * <p>A bundled message moves its circuit by 12 bytes and its data, and any other by 24 and its
 * data. A call's id adds 8 to either. "2:10" is a message of call 2 that has 10 bytes of data.
 *
 * <p>SYNC gives a position, a limit and perhaps the bytes that have come of the next message. OFFER
 * gives a call and a size, and PULL gives those and a limit.
 */
class SessionTest {
  private static final int CIRCUIT = Circuits.of(Circuits.NORMAL, 0);
  private static final int REPLIES = Circuits.repliesTo(CIRCUIT);
  private static final int CHUNK_BYTES = 4096;

  private final BlockPool pool =
      new BlockPool(new ClusterFactory(HugePages.OFF, _ -> {}, _ -> {}), () -> {});
  private final MemoryLimit limit = new MemoryLimit(64 << 20, () -> {}, Set.of());
  private final Workspace workspace =
      new Workspace(
          new ChunkAllocator(Cluster.allocate(CHUNK_BYTES, 16, HugePages.OFF)), pool, limit);
  private final QueueAccount queued =
      new QueueAccount(limit.holdingOf(limit.self(), Use.QUEUED, 0, Priority.NORMAL), 0, () -> {});
  private final List<String> seen = new ArrayList<>();
  private final Session session =
      new Session(
          workspace,
          new Fates(),
          new Arrivals(),
          new Counters(),
          Session.MIN_WINDOW_BYTES,
          new Sizes(1024, 1 << 20));
  private int usual = CIRCUIT;

  /** The circuit of the row in hand. */
  private int circuit;

  private long nowNanos;
  private boolean linked;

  /** The last limit that the session gave for replies. A PULL is shown with what it adds. */
  private long repliesLimit;

  @AfterEach
  void everythingComesBack() {
    session.abandon();
    workspace.releaseScratch(_ -> true);
    queued.close();
    assertThat(pool.inUse()).isZero();
    assertThat(limit.usedBytes()).isZero();
  }

  @Test
  void smallMessagesGoInOneBundleAndATrackedOneIsSettledByItsAcknowledgement() {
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
  void aLargeMessageStartsOnlyWhenCreditCoversItAndResumesAtAnyByte() {
    play(
        """
      SYNC 0 5000       |
      track 10000       | DEMAND 10024
      ACK 0 10023       |
      ACK 0 10024       | MESSAGE 10000, FRAGMENT 10000
      break             |
      SYNC 0 20000 7025 | FRAGMENT 2999
      ACK 10024 20000   | acknowledged
      """);
  }

  @Test
  void aMessagePastItsDeadlineIsDroppedAndItsDemandIsWithdrawn() {
    play(
        """
      SYNC 0 100    |
      expiring 9000 | DEMAND 9024
      expiring 10   |
      later         | dropped, dropped, DEMAND 0
      send 8        | BUNDLE 20
      """);
  }

  @Test
  void aStaleDemandGivesWayToThatOfTheNextMessage() {
    play(
        """
      SYNC 0 100      |
      expiring 200000 | DEMAND 200024
      track 5000      |
      later           | dropped, DEMAND 0, DEMAND 5024
      ACK 0 5024      | MESSAGE 5000, FRAGMENT 5000
      """);
  }

  @Test
  void aCircuitThatSyncDoesNotListHasBaseCreditUnlessItIsDeep() {
    play(
        """
      SYNC 0 0         |
      track 4328 on 8  | MESSAGE 4328 on 8, FRAGMENT 4328 on 8
      track 4329 on 28 | DEMAND 4353 on 28
      request 0 on 17  | DEMAND 20 on 17
      """);
  }

  @Test
  void aDeeperCircuitPassesOneThatIsBlocked() {
    play(
        """
      SYNC 0 100       |
      track 5000       | DEMAND 5024
      request 10       |
      request 10 on 17 | DEMAND 30 on 17
      ACK 0 30 on 17   | BUNDLE 0:10 on 17
      ACK 0 5054       | MESSAGE 5000, FRAGMENT 5000, BUNDLE 0:10
      """);
  }

  @Test
  void aRecallNeverSetsPlainMessagesAside() {
    play(
        """
      SYNC 0 100 |
      track 5000 | DEMAND 5024
      RECALL     | DEMAND 5024
      ACK 0 5124 | MESSAGE 5000, FRAGMENT 5000
      """);
  }

  @Test
  void aRecallSetsRepliesAsideAndEachCallIsOfferedAndPulledInAnyOrder() {
    usual = REPLIES;
    play(
        """
      SYNC 0 0          |
      reply 1 5000      | DEMAND 5032
      reply 2 6000      |
      reply 3 2000      |
      RECALL            | DEMAND 0, OFFER 1 5032, OFFER 2 6032, OFFER 3 2032
      PULL 3 2032 2032  | 3:2000
      PULL 1 5032 7064  | 1:5000, FRAGMENT 5000
      PULL 2 6032 13096 | 2:6000, FRAGMENT 6000
      """);
  }

  @Test
  void aPulledReplyPassesOneThatWaitsForCredit() {
    usual = REPLIES;
    play(
        """
      SYNC 0 0         |
      reply 1 2000     | DEMAND 2032
      RECALL           | DEMAND 0, OFFER 1 2032
      reply 2 1500     | DEMAND 1532
      PULL 1 2032 2032 | 1:2000, DEMAND 3564
      """);
  }

  @Test
  void aNewCallPassesThoseThatAreSetAsideAndTheirOwnMessagesDoNot() {
    usual = REPLIES;
    play(
        """
      SYNC 0 0         |
      reply 1 2000     | DEMAND 2032
      RECALL           | DEMAND 0, OFFER 1 2032
      ACK 0 100        |
      reply 1 10       |
      reply 2 10       | BUNDLE 2:10
      PULL 1 2032 2132 | 1:2000, BUNDLE 1:10
      """);
  }

  @Test
  void aRunIsSplitByCallAndEachCallKeepsItsOrder() {
    usual = REPLIES;
    play(
        """
      SYNC 0 21                     |
      reply 1 1 1 2 2 3 1 4 2 5 2 6 | BUNDLE 1:1, DEMAND 141
      RECALL                        | DEMAND 0, OFFER 1 46, OFFER 2 74
      PULL 2 74 95                  | BUNDLE 2:3, BUNDLE 2:5 2:6
      PULL 1 46 141                 | BUNDLE 1:2, BUNDLE 1:4
      """);
  }

  @Test
  void whatAnOfferLeavesOutIsDemandedAfterThePull() {
    usual = REPLIES;
    play(
        """
      SYNC 0 0              |
      reply 1 2000 1 130000 | DEMAND 2032
      RECALL                | DEMAND 0, OFFER 1 2032
      PULL 1 2032 2032      | 1:2000, DEMAND 132064
      RECALL                | DEMAND 0, OFFER 1 130032
      """);
  }

  @Test
  void aPullOfNothingDropsAllOfOneCallAndAnUnknownCallIsIgnored() {
    usual = REPLIES;
    play(
        """
      SYNC 0 0                   |
      reply 1 2000 2 2000 1 3000 | DEMAND 7096
      RECALL                     | DEMAND 0, OFFER 1 5064, OFFER 2 2032
      PULL 1 0 0                 | dropped, dropped
      PULL 1 0 0                 |
      PULL 7 100 0               |
      PULL 2 2032 2032           | 2:2000
      """);
  }

  @Test
  void aCallThatIsGivenUpOrExpiresIsDroppedWhileItIsSetAside() {
    usual = REPLIES;
    play(
        """
      SYNC 0 0         |
      reply 1 2000     | DEMAND 2032
      expiring 3000    |
      RECALL           | DEMAND 0, OFFER 1 2032, OFFER 0 3032
      withdraw 1       | dropped
      later            | dropped
      PULL 0 3032 3032 |
      """);
  }

  @Test
  void offersEndWithTheirLinkAndAreMadeAgainAfterAResume() {
    usual = REPLIES;
    play(
        """
      SYNC 0 0            |
      reply 1 2000 2 3000 | DEMAND 5064
      RECALL              | DEMAND 0, OFFER 1 2032, OFFER 2 3032
      PULL 2 3032 3032    | 2:3000
      break               |
      SYNC 0 0            | DEMAND 5064
      RECALL              | DEMAND 0, OFFER 2 3032, OFFER 1 2032
      PULL 1 2032 2032    | 1:2000
      """);
  }

  @Test
  void anAnswerThatExpiresWhileThePeerIsAwayLetsItsDataGo() {
    usual = REPLIES;
    step("SYNC 0 20000");
    assertThat(step("expiring 10000")).isEqualTo("0:10000, FRAGMENT 10000");
    step("break");
    long blocks = pool.inUse();
    step("later");
    assertThat(pool.inUse()).isEqualTo(blocks - 1);
    play(
        """
      reply 1 10        |
      SYNC 0 20000 7000 | RESTART, dropped, BUNDLE 1:10
      ACK 30 20000      |
      break             |
      SYNC 30 20000     |
      """);
  }

  /** The peer's SYNC is lost after "greet". This end's is lost next, so the peer repeats itself. */
  @Test
  void aRestartIsRepeatedUntilAnAcknowledgementShowsThatThePeerHasHeard() {
    usual = REPLIES;
    play(
        """
      SYNC 0 20000      |
      expiring 10000    | 0:10000, FRAGMENT 10000
      reply 1 9000      | 1:9000, FRAGMENT 9000
      break             |
      later             |
      greet             | RESTART
      break             |
      SYNC 0 20000 7000 | RESTART, dropped, 1:9000, FRAGMENT 9000
      break             |
      SYNC 0 20000 7000 | RESTART, 1:9000, FRAGMENT 9000
      ACK 0 20000       |
      break             |
      SYNC 0 20000 7000 | FRAGMENT 2032
      """);
  }

  @Test
  void anAnswerThatExpiresAfterThisEndsSyncKeepsItsData() {
    usual = REPLIES;
    play(
        """
      SYNC 0 20000                |
      expiring 10000              | 0:10000, FRAGMENT 10000
      break                       |
      greet                       |
      later                       |
      ANSWERING_SYNC 0 20000 7000 | FRAGMENT 3032
      """);
  }

  @Test
  void aPeerThatRestartsHasItsHalfReceivedMessageForgotten() {
    play(
        """
      SYNC 0 0            |
      BEGIN 3000          |
      FRAGMENT 1000       |
      break               |
      RESTARTING_SYNC 0 0 |
      URGENTLY 6          | delivered 6, ACK 30
      """);
  }

  @Test
  void anOfferIsPassedOnAndAPullRaisesTheLimitByItsSize() {
    usual = REPLIES;
    play(
        """
      SYNC 0 0       |
      OFFER 1 500000 | offered 1 500000
      pull 1 500000  | PULL 1 500000 +500000
      pull 2 0       | PULL 2 0 +0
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
  void fragmentsAreDeliveredAsOneMessage() {
    play(
        """
      SYNC 0 0      |
      BEGIN 3000    |
      FRAGMENT 1000 |
      FRAGMENT 2000 | delivered 3000
      URGENTLY 0    | delivered 0, ACK 3048
      """);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
     send 8     | ACK 21 1000     | it acknowledges position 21 of circuit 18, outside 0 to 20
     send 8     | SYNC 7 1000     | it resumes circuit 18 inside a frame
     send 8     | FRAGMENT 1      | a fragment on circuit 18 belongs to no message
     BEGIN 10   | FRAGMENT 11     | a fragment on circuit 18 belongs to no message
     BEGIN 10   | MESSAGE 1       | a message on circuit 18 starts inside another
     MESSAGE 1  | BEGIN 99999     | it overruns the window of circuit 18
     MESSAGE 1  | MESSAGE 1 on 17 | a frame of kind 0xCB is on circuit 17
     MESSAGE 1  | MESSAGE 1 on 19 | a frame of kind 0xCB is on circuit 19
     MESSAGE 1  | MESSAGE 1 on 31 | a frame of kind 0xCB is on circuit 31
     MESSAGE 1  | OFFER 1 100     | a frame of kind 0xBC is out of place
     MESSAGE 1  | OFFER 1 0 on 19 | a frame of kind 0xBC is out of place
     MESSAGE 1  | MESSAGE 99999   | it overruns the window of circuit 18
     MESSAGE 1  | BEGIN 1048577   | over the limits
     MESSAGE 1  | RETURN 999999   | it returns credit that it does not have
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
    String[] parts = what.split(" on ", -1);
    circuit = parts.length > 1 ? Integer.parseInt(parts[1]) : usual;
    List<String> words = List.of(parts[0].split(" ", -1));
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
      case "send" -> IntStream.of(n).forEach(bytes -> session.enqueue(message(0, bytes)));
      case "reply" -> {
        for (int i = 0; i < n.length; i += 2) {
          session.enqueue(message(n[i], n[i + 1]));
        }
      }
      case "request", "track", "expiring" -> {
        MessageDescriptor message = message(0, n[0]);
        switch (verb) {
          case "request" -> message.kind = Header.REQUEST;
          case "track" -> message.tracker = "tracker";
          default -> {
            message.deadlineNanos = nowNanos + 1;
            message.replyDeadlineNanos = nowNanos + 1;
          }
        }
        session.enqueue(message);
      }
      case "withdraw" -> {
        LongHashSet calls = new LongHashSet();
        calls.add(n[0]);
        session.withdraw(calls, nowNanos);
      }
      case "pull" -> session.pull(circuit, n[0], n[1]);
      case "later" -> session.expire(++nowNanos);
      case "break" -> {
        session.detach();
        linked = false;
      }
      case "abandon" -> {
        session.abandon();
        linked = false;
      }
      case "greet" -> greet();
      case "SYNC", "RESTARTING_SYNC" -> {
        greet();
        sync(n, verb.equals("SYNC") ? 0 : 1 << circuit);
      }
      case "ANSWERING_SYNC" -> sync(n, 0);
      case "ACK" -> receive(Header.ACK, 0, 0, 0, n[0], n[1]);
      case "RETURN" -> receive(Header.DEMAND, 0, 0, 0, 0, n[0]);
      case "RECALL" -> receive(Header.RECALL, 0, 0, 0);
      case "OFFER" -> receive(Header.OFFER, 0, n[1], 0, n[0]);
      case "PULL" -> receive(Header.PULL, 0, n[1], 0, n[0], n[2]);
      case "MESSAGE" -> receive(Header.MESSAGE, 0, 0, n[0]);
      case "URGENTLY" -> receive(Header.MESSAGE, Header.ACK_NOW, 0, n[0]);
      case "BEGIN" -> receive(Header.MESSAGE, Header.FRAGMENTED, 0, n[0]);
      case "FRAGMENT" -> receive(Header.FRAGMENT, 0, 0, n[0]);
      default -> throw new IllegalArgumentException(verb);
    }
  }

  private MessageDescriptor message(int call, int bytes) {
    MessageDescriptor message = new MessageDescriptor();
    message.kind = Circuits.carriesReplies(circuit) ? Header.STREAM : Header.MESSAGE;
    message.circuit = circuit;
    message.requestId = call;
    message.replyDeadlineNanos = MessageDescriptor.NO_DEADLINE;
    message.data.set(new byte[bytes], 0, bytes);
    return message;
  }

  /** Has the session make its own SYNC, whose last circuit is that of normal replies. */
  private void greet() {
    ByteBuffer own = session.positions(limit.self());
    repliesLimit = own.getLong(own.limit() - Long.BYTES);
    if (own.getInt(Integer.BYTES) != 0) {
      assertThat(own.getInt(Integer.BYTES)).isEqualTo(1 << circuit);
      seen.add("RESTART");
    }
  }

  private void sync(int[] n, int restarting) throws IOException {
    ByteBuffer body = ByteBuffer.allocate(28).order(LITTLE_ENDIAN);
    body.putInt(1 << circuit).putInt(restarting);
    body.putLong(n[0]).putInt(n.length > 2 ? n[2] : 0).putLong(n[1]);
    session.attach(body.flip(), new Sizes(1024, 1 << 20));
    linked = true;
  }

  /**
   * Data is all zeroes. Every message that comes in fragments and is finished has 3,000 of them.
   */
  private void receive(int kind, int flags, int type, int dataBytes, long... front)
      throws IOException {
    Header header = new Header().reset(kind, circuit | flags, type);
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
      for (int at = 0, headerBytes;
          at < out.position();
          at += headerBytes + header.frameBytes() - Header.BYTES) {
        header.read(out, at);
        headerBytes = header.kind == Header.BUNDLE ? Bundle.HEADER_BYTES : Header.BYTES;
        header.dataLength = header.kind == Header.BUNDLE ? 0 : header.dataLength;
        seen.add(
            describe(header, out, at + headerBytes)
                + (header.circuit() == usual ? "" : " on " + header.circuit()));
      }
    }
  }

  private String describe(Header header, ByteBuffer out, int frontAt) {
    return switch (header.kind) {
      case Header.BUNDLE -> "BUNDLE" + describeBundle(out, frontAt, header.frontLength);
      case Header.MESSAGE -> "MESSAGE " + header.dataLength;
      case Header.STREAM -> out.getLong(frontAt) + ":" + header.dataLength;
      case Header.FRAGMENT -> "FRAGMENT " + header.dataLength;
      case Header.ACK -> "ACK " + out.getLong(frontAt);
      case Header.DEMAND -> "DEMAND " + out.getLong(frontAt);
      case Header.OFFER -> "OFFER " + out.getLong(frontAt) + " " + header.type;
      case Header.PULL -> {
        long added = out.getLong(frontAt + Long.BYTES) - repliesLimit;
        repliesLimit += added;
        yield "PULL %d %d +%d".formatted(out.getLong(frontAt), header.type, added);
      }
      default -> "kind " + header.kind;
    };
  }

  /** Gives the length of a bundle of plain messages, and lists the messages of any other. */
  private static String describeBundle(ByteBuffer out, int from, int length) {
    StringBuilder text = new StringBuilder();
    MessageDescriptor message = new MessageDescriptor();
    for (int at = from; at < from + length; ) {
      at += message.readBundled(out, at);
      if (message.kind == Header.MESSAGE) {
        return " " + length;
      }
      text.append(" %d:%d".formatted(message.requestId, message.data.length()));
    }
    return text.toString();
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
    public void onDequeued(int circuit, long bytes) {}

    @Override
    public QueueAccount accountOf(int circuit, boolean wanted) {
      return queued;
    }

    @Override
    public QueuedBytes queuedBytesOf(int circuit) {
      return new QueuedBytes();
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
    public void onOffer(int circuit, long key, int bytes) {
      seen.add("offered " + key + " " + bytes);
    }

    @Override
    public Block place(MessageDescriptor message, int length) {
      return null;
    }

    @Override
    public void onWindowMayOpen() {}
  }
}
