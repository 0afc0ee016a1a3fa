package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.cuttle.RawPeer.MESSAGES;
import static org.cuttle.RawPeer.REPLIES;
import static org.cuttle.RawPeer.SIGNALS;
import static org.cuttle.RawPeer.numbers;

import java.io.IOException;
import java.nio.ByteBuffer;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.frame.CallSignal;
import org.cuttle.internal.frame.Header;
import org.cuttle.metrics.Counter;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/**
 * A sender queues a message on the strength of the place that WANT has promised. If that place went
 * to a later message, the first could never leave, and two full ends would wait for each other.
 */
class AskTest extends Rig {
  private static final long STREAM = 1 | CallId.FROM_CALLER;
  private static final int LARGE = 4 * MIB;
  private static final long FIRST = CallSignal.askFor(LARGE, 0);
  private static final long SECOND = CallSignal.askFor(100 * KIB, 1);

  private Messenger server;
  private RawPeer peer;

  AskTest() {
    super(Fabric.TCP);
  }

  @BeforeEach
  void getAPlaceForTheFirstMessageOfAStream() throws IOException {
    server = server((_, opening) -> opening.stream());
    peer = new RawPeer(server.address()).connect();
    peer.frame(Header.REQUEST, MESSAGES, numbers(1 | CallId.OPENS_STREAM), 0);
    peer.awaitFrame(Header.BUNDLE, SIGNALS);
    ask(FIRST);
    assertThat(nextWant()).isEqualTo(FIRST);
  }

  @AfterEach
  void leave() throws IOException {
    server.markDownAll();
    peer.close();
  }

  @Test
  void anAskForALaterMessageWaitsUntilTheWantedOneHasCome() throws IOException {
    ask(SECOND);
    assertThat(memoryInUse()).isGreaterThan(LARGE);

    peer.frame(Header.STREAM, REPLIES, numbers(STREAM), 0);
    assertThat(nextWant()).isEqualTo(SECOND);
    assertThat(memoryInUse()).isLessThan(LARGE);
  }

  @Test
  void withdrawingTheLaterAskLeavesTheWantedPlace() throws IOException {
    ask(SECOND);
    ask(0);
    assertThat(memoryInUse()).isGreaterThan(LARGE);

    ask(0);
    assertThat(memoryInUse()).isLessThan(LARGE);
  }

  @Test
  void thePlacePassesToTheMessagesOfferAndTheLaterAskStillFollows() throws IOException {
    int bytes = Header.BYTES + Long.BYTES;
    ask(SECOND);
    peer.frame(Header.OFFER, REPLIES, bytes, numbers(STREAM), 0);
    assertThat(peer.awaitFrame(Header.PULL, REPLIES).getInt(8)).isEqualTo(bytes);
    assertThat(memoryInUse()).isGreaterThan(LARGE);

    peer.frame(Header.STREAM, REPLIES, numbers(STREAM), 0);
    assertThat(nextWant()).isEqualTo(SECOND);
  }

  private void ask(long number) throws IOException {
    peer.frame(Header.SIGNAL, SIGNALS, CallSignal.ASK, numbers(STREAM, number), 0);
  }

  private long nextWant() throws IOException {
    ByteBuffer want = peer.awaitFrame(Header.BUNDLE, SIGNALS);
    assertThat(want.getInt(Bundle.HEADER_BYTES + 8)).isEqualTo(CallSignal.WANT);
    return want.getLong(want.limit() - Long.BYTES);
  }

  /** The answer to an offer for an unknown call shows that the server has read all before it. */
  private long memoryInUse() throws IOException {
    peer.frame(Header.OFFER, REPLIES, 1, numbers(9), 0);
    peer.awaitFrame(Header.PULL, REPLIES);
    return count(server, Counter.MEMORY_IN_USE);
  }
}
