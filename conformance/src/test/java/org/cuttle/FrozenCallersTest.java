package org.cuttle;

import static org.cuttle.RawPeer.MESSAGES;
import static org.cuttle.RawPeer.SIGNALS;
import static org.cuttle.RawPeer.numbers;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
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
    Dispatcher answering = (_, request) -> request.reply(message(0, 128 * KIB));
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
      List<ByteBuffer> asks = new ArrayList<>();
      for (RawPeer caller : frozen) {
        caller.frame(Header.REQUEST, MESSAGES, numbers(2), 0);
        asks.add(caller.awaitFrame(Header.BUNDLE, SIGNALS));
      }
      // The server's own worker writes the WANTs, so that all the callers freeze at one moment.
      // Each group of callers that froze later would take more memory, and once only a sixteenth of
      // the limit is free, the server leaves frozen callers' answers in the WANTED tier. A sweep
      // can still split the callers into two groups, and answers of this size leave room for that.
      CompletableFuture<?> frozeTogether =
          CompletableFuture.runAsync(
              () -> range(frozen.size()).forEach(i -> want(frozen.get(i), asks.get(i))),
              server.connections().getFirst()::execute);
      frozeTogether.get();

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

  /** Answers each ASK of a bundle with WANT. The caller never gives credit for a reply. */
  private static void want(RawPeer caller, ByteBuffer bundle) {
    try {
      for (int at = Bundle.HEADER_BYTES + Bundle.PREFIX_BYTES;
          at < bundle.limit();
          at += SIGNAL_BYTES) {
        caller.frame(Header.SIGNAL, SIGNALS, CallSignal.WANT, bundle.slice(at, 2 * Long.BYTES), 0);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
