package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.cuttle.RawPeer.BASE_CREDIT;
import static org.cuttle.RawPeer.DEPTH_1;
import static org.cuttle.RawPeer.MESSAGES;
import static org.cuttle.RawPeer.REPLIES;
import static org.cuttle.RawPeer.SIGNALS;
import static org.cuttle.RawPeer.numbers;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.frame.CallSignal;
import org.cuttle.internal.frame.Header;
import org.cuttle.metrics.Counter;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * A peer that ignores a grant or a window is cut off, and no other peer notices. The checks sit
 * above the transport, so TCP serves for all.
 */
class OverrunTest extends Rig {
  private static final int LIMIT = 16 * MIB;
  private static final int LARGEST = MIB;
  private static final int SIGNAL_BYTES = Header.BYTES + 2 * Long.BYTES;
  private static final int BATCH = 1000;

  /** The id with which the raw peer speaks of the stream that it has opened. */
  private static final long ITS_STREAM = 1 | CallId.FROM_CALLER;

  /** It takes each stream, and never reads it. */
  private final Recorder atServer =
      new Recorder() {
        @Override
        public void onMessage(Connection connection, Message message) {
          if (message.isStream()) {
            var _ = message.stream();
          } else {
            super.onMessage(connection, message);
          }
        }
      };

  private final Recorder atBystander = new Recorder();
  private Messenger server;
  private Connection bystander;
  private RawPeer peer;
  private Connection toPeer;

  OverrunTest() {
    super(Fabric.TCP);
  }

  @BeforeEach
  void connectBoth() throws Exception {
    server =
        start(
            builder("server", atServer).memoryLimit(LIMIT).maxMessageSize(LARGEST).bind(anyPort()));
    peer = new RawPeer(server.address()).connect();
    toPeer = atServer.awaitAccepted();
    bystander = client(atBystander).connect(server.address()).awaitConnected(PATIENCE);
  }

  @AfterEach
  void theBystanderHasNoticedNothing() throws Exception {
    try (RawPeer _ = peer) {
      assertThat(count(server, Counter.MEMORY_IN_USE)).isLessThanOrEqualTo(LIMIT);
      assertThat(fateOf(bystander, 7, LARGEST)).isEqualTo(Fate.ACKNOWLEDGED);
      assertThat(atServer.types()).containsExactly(7);
      assertThat(atBystander.events).containsExactly("connected");
    } finally {
      toPeer.markDown();
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {MESSAGES - 10, MESSAGES + 10})
  void oneByteMoreThanTheBaseCreditIsCutOff(int circuit) throws Exception {
    peer.frame(Header.MESSAGE, circuit, numbers(), BASE_CREDIT - Header.BYTES + 1);
    expectCutOff("overruns the window of circuit " + circuit + " by 1 bytes");
  }

  @Test
  void aCallThatIsOfferedOverAndOverDoesNotUseUpTheLimit() throws Exception {
    var _ = toPeer.request(new Envelope(0), PATIENCE);
    peer.awaitFrame(Header.BUNDLE, MESSAGES);
    for (int _ : range(100)) {
      peer.frame(Header.OFFER, REPLIES, LARGEST, numbers(1), 0);
      peer.frame(Header.OFFER, REPLIES, 1, numbers(9), 0);
      while (peer.awaitFrame(Header.PULL, REPLIES).getLong(Header.BYTES) != 9) {
        // That was the first offer's answer, which comes only while there is memory.
      }
    }
    assertThat(count(server, Counter.MEMORY_IN_USE)).isLessThan(LIMIT - 2L * LARGEST);
  }

  @Test
  void aLargeMessageThatStartsBeforeItsCreditHasComeIsCutOff() throws Exception {
    peer.frame(Header.MESSAGE, MESSAGES | Header.FRAGMENTED, numbers(), LARGEST);
    expectCutOff("overruns the window of circuit 18");
  }

  @Test
  void aMessageThatIsLargerThanItsGrantIsCutOff() throws Exception {
    assertThat(peer.demand(DEPTH_1, 1000)).isLessThan(LARGEST);
    peer.frame(Header.REQUEST, DEPTH_1 | Header.FRAGMENTED, numbers(1), LARGEST);
    expectCutOff("overruns the window of circuit 17");
  }

  @Test
  void aDeepRequestThatHasNotAskedForCreditIsCutOff() throws Exception {
    peer.frame(Header.REQUEST, DEPTH_1, numbers(1), 0);
    expectCutOff("overruns the window of circuit 17 by 32 bytes");
  }

  @ParameterizedTest
  @ValueSource(ints = {DEPTH_1, REPLIES, SIGNALS})
  void aPlainMessageOnACircuitThatIsNotForItIsCutOff(int circuit) throws Exception {
    peer.frame(Header.MESSAGE, circuit, numbers(), 0);
    expectCutOff("a frame of kind 0xCB is on circuit " + circuit);
  }

  @Test
  void aReplyThatIsLargerThanItsPullIsCutOff() throws Exception {
    CompletableFuture<?> reply = toPeer.request(new Envelope(0), PATIENCE);
    peer.awaitFrame(Header.BUNDLE, MESSAGES);
    assertThat(offer(1, 200_000)).isEqualTo(200_000);
    peer.frame(Header.REPLY, REPLIES | Header.FRAGMENTED, numbers(1), 400_000);
    expectCutOff("overruns the window of circuit 19");
    assertThat(reply).failsWithin(PATIENCE);
  }

  @Test
  void aStreamThatPassesItsCreditIsCutOff() throws Exception {
    openStream();
    // Each costs 512, so 32 use up the first limit.
    for (int _ : range(32)) {
      peer.frame(Header.STREAM, REPLIES, numbers(ITS_STREAM), 0);
    }
    assertThat(offer(9, 1)).as("it is still served").isZero();
    peer.frame(Header.STREAM, REPLIES, numbers(ITS_STREAM), 0);
    expectCutOff("overruns the credit of a stream");
  }

  @ParameterizedTest
  @CsvSource({"19, 0, 8", "19, -1, 8", "19, 2000000, 8", "19, 1, 7", "18, 1, 8", "30, 1, 8"})
  void anAbsurdOfferIsCutOff(int circuit, int size, int bodyBytes) throws Exception {
    peer.frame(Header.OFFER, circuit, size, ByteBuffer.allocate(bodyBytes), 0);
    expectCutOff("a frame of kind 0xBC is out of place");
  }

  @Test
  void anAskWithNoSizeIsCutOff() throws Exception {
    peer.frame(Header.SIGNAL, SIGNALS, CallSignal.ASK, numbers(1), 0);
    expectCutOff("a signal is cut short");
  }

  @ParameterizedTest
  @ValueSource(longs = {1L << 30, Integer.MAX_VALUE})
  void anAskOfAnAbsurdSizeGetsRoomForOneMessageAtMost(long size) throws Exception {
    openStream();
    long before = count(server, Counter.MEMORY_IN_USE);
    peer.frame(Header.SIGNAL, SIGNALS, CallSignal.ASK, numbers(ITS_STREAM, size), 0);
    ByteBuffer want = peer.awaitFrame(Header.BUNDLE, SIGNALS);
    assertThat(want.getInt(Bundle.HEADER_BYTES + 8)).isEqualTo(CallSignal.WANT);
    assertThat(want.getLong(want.limit() - Long.BYTES)).isEqualTo(size);
    assertThat(count(server, Counter.MEMORY_IN_USE) - before).isLessThan(2L * LARGEST);
  }

  @Test
  void offersForUnknownCallsAreDeclinedAndTakeNoMemory() throws Exception {
    long before = count(server, Counter.MEMORY_IN_USE);
    for (int call : range(BATCH)) {
      assertThat(offer(call, LARGEST)).isZero();
    }
    assertThat(count(server, Counter.MEMORY_IN_USE) - before).isLessThan(LARGEST);
  }

  @Test
  void aFloodOfOffersWhoseAnswersAreNotReadIsCutOff() {
    byte[] batch = batchOf(RawPeer.encode(Header.OFFER, REPLIES, 1, numbers(9), 0));
    assertThatThrownBy(
            () -> {
              for (int _ : range(3000)) {
                peer.write(batch);
              }
            })
        .isInstanceOf(IOException.class);
    expectReset("does not take the answers to its offers");
  }

  @Test
  void aFloodOfAsksWhoseAnswersGetNoCreditIsCutOff() {
    byte[] batch =
        batchOf(RawPeer.encode(Header.SIGNAL, SIGNALS, CallSignal.ASK, numbers(9, 1), 0));
    assertThatThrownBy(
            () -> {
              for (long i = 1; i <= 3000; i++) {
                peer.demand(SIGNALS, i * BATCH * SIGNAL_BYTES);
                peer.write(batch);
                assertThat(count(server, Counter.MEMORY_IN_USE)).isLessThan(LIMIT);
              }
            })
        .isInstanceOf(IOException.class);
    expectReset("does not take the answers to its ASKs");
  }

  @Test
  void streamsAreNotTakenWhileTheirSignalsCannotLeave() throws Exception {
    int queueLimit = 128 * KIB;
    AtomicInteger taken = new AtomicInteger();
    Messenger strict =
        start(
            builder(
                    "strict",
                    (_, message) -> {
                      var _ = message.stream();
                      taken.incrementAndGet();
                    })
                .policy(Policy.losslessPeer().withQueueLimit(queueLimit))
                .bind(anyPort()));
    int count = 6000;
    try (RawPeer opener = new RawPeer(strict.address()).connect()) {
      opener.demand(MESSAGES, (long) count * (Header.BYTES + Long.BYTES));
      for (int i : range(count)) {
        opener.frame(Header.REQUEST, MESSAGES, numbers(i | CallId.OPENS_STREAM), 0);
      }
      opener.frame(Header.OFFER, REPLIES, 1, numbers(1), 0);
      opener.awaitFrame(Header.PULL, REPLIES); // So all the requests have been read.
      int creditBytes = 28;
      assertThat(taken).hasValue(Math.ceilDiv(queueLimit, creditBytes));
    } finally {
      strict.markDownAll();
    }
  }

  private static byte[] batchOf(byte[] frame) {
    ByteArrayOutputStream batch = new ByteArrayOutputStream();
    range(BATCH).forEach(_ -> batch.writeBytes(frame));
    return batch.toByteArray();
  }

  /** Returns the size that is pulled. */
  private int offer(long call, int size) throws IOException {
    peer.frame(Header.OFFER, REPLIES, size, numbers(call), 0);
    ByteBuffer pull = peer.awaitFrame(Header.PULL, REPLIES);
    assertThat(pull.getLong(Header.BYTES)).isEqualTo(call);
    return pull.getInt(8);
  }

  /** Returns once the handler's first CREDIT has come. */
  private void openStream() throws IOException {
    peer.frame(Header.REQUEST, MESSAGES, numbers(1 | CallId.OPENS_STREAM), 0);
    peer.awaitFrame(Header.BUNDLE, SIGNALS);
  }

  private void expectCutOff(String complaint) throws IOException {
    peer.awaitClose();
    expectReset(complaint);
  }

  private void expectReset(String complaint) {
    atServer.awaitEvent("closed");
    assertThat(atServer.causes.element())
        .hasMessageContaining("'raw' at")
        .hasMessageContaining(complaint);
  }
}
