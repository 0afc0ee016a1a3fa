package org.cuttle.internal.handshake;

import java.io.IOException;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Refusal;
import org.cuttle.internal.lifecycle.Lifecycle;
import org.cuttle.internal.link.FramedLink;
import org.cuttle.internal.text.Text;
import org.cuttle.internal.worker.Timer;
import org.cuttle.internal.worker.Worker;
import org.cuttle.metrics.Counter;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the token of an accepted link from expiring, while messages go on moving. Each time that
 * half of the token's remaining life has passed, it asks the dialler for another token. If the
 * token expires with no other accepted, it ends the link. Only the link's worker may use it.
 */
final class Renewal {
  private static final long MIN_GAP_NANOS = 50_000_000;

  private final Handshakes handshakes;
  private final Worker worker;
  private final Verifier verifier;
  private final Lifecycle connection;
  private final Greeting hello;
  private final GreetedPeer admitted;
  private final Timer timer;

  private long expiryNanos;

  /** Why the latest CHALLENGE has not put the expiry off. */
  private String setback = "";

  Renewal(
      Handshakes handshakes,
      FramedLink link,
      Verifier verifier,
      Lifecycle connection,
      Greeting hello,
      GreetedPeer admitted) {
    this.handshakes = handshakes;
    this.worker = handshakes.context.worker();
    this.verifier = verifier;
    this.connection = connection;
    this.hello = hello;
    this.admitted = admitted;
    this.timer = worker.newTimer(() -> link.run(this::onTimer));
    verifier.renewBy(timer);
  }

  /** Sets when the token expires, and with it when the next is asked for. */
  void expireAt(long nanos) {
    expiryNanos = nanos;
    long gapNanos = Math.max(MIN_GAP_NANOS, (nanos - worker.nowNanos()) / 2);
    timer.fireAt(nanos == Timer.NEVER ? nanos : Math.min(nanos, worker.nowNanos() + gapNanos));
  }

  private void onTimer() throws IOException {
    if (worker.nowNanos() >= expiryNanos) {
      handshakes.context.counters().add(Counter.CREDENTIALS_REFUSED, 1);
      connection.onTokenExpired(new IOException("its token has expired" + Text.inert(setback)));
    } else {
      setback = setback.isEmpty() ? ", and no other has been judged in time" : setback;
      timer.fireAt(expiryNanos);
      verifier.askAgain(this::onOutcome);
    }
  }

  private void onOutcome(Verifier.Outcome outcome) {
    String objection = objectionTo(outcome);
    setback = objection == null ? "" : ", and the next was refused: " + objection;
    if (objection == null) {
      connection.status().onRenewed(outcome.peer());
    }
    expireAt(objection == null ? outcome.expiryNanos(worker.nowNanos()) : expiryNanos);
  }

  private @Nullable String objectionTo(Verifier.Outcome outcome) {
    Refusal refusal = outcome.refusal();
    if (refusal != null) {
      return refusal.text();
    }
    return outcome.peer().mayTakeOverFrom(admitted)
        ? handshakes.admission.objectionTo(hello, outcome.peer(), null)
        : "it is somebody else's";
  }
}
