package org.cuttle;

import static org.cuttle.RawPeer.MESSAGES;
import static org.cuttle.RawPeer.SIGNALS;
import static org.cuttle.RawPeer.numbers;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.frame.CallSignal;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.Token;
import org.cuttle.metrics.Counter;
import org.junit.jupiter.api.Test;

/** Callers that say they have a place for their answers, and then take none of them. */
class FrozenCallersTest extends Rig {
  private static final int LIMIT = 16 * MIB;
  private static final int SIGNAL_BYTES = Bundle.PREFIX_BYTES + 2 * Long.BYTES;

  FrozenCallersTest() {
    super(Fabric.TCP);
  }

  /**
   * The frozen callers are evicted only after {@link #PATIENCE}, so the healthy one cannot wait.
   */
  @Test
  void holdUpNoOtherCaller() throws Exception {
    Dispatcher answering = (_, request) -> request.reply(message(0, 256 * KIB));
    Messenger server = start(builder("server", answering).memoryLimit(LIMIT).bind(anyPort()));
    Connection healthy = client(new Recorder()).connect(server.address()).awaitConnected(PATIENCE);

    List<RawPeer> frozen = new ArrayList<>();
    try {
      // Each takes one answer's memory, until ordinary answers have taken all the headroom they
      // may.
      for (int i = 0; LIMIT - count(server, Counter.MEMORY_IN_USE) > LIMIT * 2L / 15; i++) {
        RawPeer caller = new RawPeer(server.address());
        frozen.add(caller);
        caller.instance = i;
        caller.connect(new Token(1, i));
        caller.frame(Header.REQUEST, MESSAGES, numbers(1), 0);
        caller.awaitFrame(Header.DEMAND, RawPeer.REPLIES);
      }
      CountDownLatch asked = new CountDownLatch(frozen.size());
      for (RawPeer caller : frozen) {
        caller.frame(Header.REQUEST, MESSAGES, numbers(2), 0);
        var _ = async(() -> wantEverything(caller, asked));
      }
      asked.await();

      for (int _ : range(20)) {
        healthy.requestBlocking(new Envelope(0), PATIENCE.dividedBy(2)).close();
      }
    } finally {
      server.markDownAll();
      for (RawPeer caller : frozen) {
        caller.close();
      }
    }
  }

  /** Answers each ASK with WANT, until its socket is closed. It never gives credit for a reply. */
  private static void wantEverything(RawPeer caller, CountDownLatch asked) throws IOException {
    for (boolean isFirst = true; ; isFirst = false) {
      ByteBuffer bundle = caller.awaitFrame(Header.BUNDLE, SIGNALS);
      for (int at = Bundle.HEADER_BYTES + Bundle.PREFIX_BYTES;
          at < bundle.limit();
          at += SIGNAL_BYTES) {
        caller.frame(Header.SIGNAL, SIGNALS, CallSignal.WANT, bundle.slice(at, 2 * Long.BYTES), 0);
      }
      if (isFirst) {
        asked.countDown();
      }
    }
  }
}
