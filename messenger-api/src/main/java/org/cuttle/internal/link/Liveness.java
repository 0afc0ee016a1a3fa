package org.cuttle.internal.link;

import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import javax.net.ssl.SSLException;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.worker.Timer;
import org.cuttle.internal.worker.Worker;

/**
 * Watches one link. It fails the link if the peer has been silent for too long, or if the peer's
 * certificate has expired. If this end has been silent, it has a KEEPALIVE sent, so that the peer
 * does not fail the link in turn. Only the link's worker may use it.
 */
public final class Liveness {
  private static final long MIN_KEEPALIVE_NANOS = 10_000_000;

  private final Worker worker;
  private final FramedLink link;
  private final Runnable sendKeepalive;
  private final Timer timer;
  private final MessengerContext messenger;

  private long silenceNanos;
  private long keepaliveNanos;

  /** Whether the peer may not know {@link #silenceNanos}, which has changed since the greeting. */
  private boolean mustAnnounce;

  private long listeningSinceNanos;
  private long lastKeepaliveNanos;
  private long checkDueNanos = Timer.NEVER;
  private boolean wasHeldUp;

  /** Starts to watch. The peer's greeting says how much silence that end will bear. */
  public Liveness(ConnectionStatus status, FramedLink link, Greeting peer, Runnable sendKeepalive) {
    this.worker = status.context.worker();
    this.link = link;
    this.sendKeepalive = sendKeepalive;
    this.messenger = status.messenger;
    this.silenceNanos = messenger.settings().silenceNanos;
    this.mustAnnounce = messenger.settings().isReconfigured;
    this.keepaliveNanos = keepaliveNanosFor(peer.silenceMillis());
    this.listeningSinceNanos = worker.nowNanos();
    this.lastKeepaliveNanos = listeningSinceNanos;
    this.timer = status.supervisor.newTimer(this::check);
    timer.fireAt(listeningSinceNanos);
  }

  public void stop() {
    timer.cancel();
  }

  /** Takes a new silenceTimeout, if there is one. The peer's silence is then timed afresh. */
  public void reconfigure() {
    if (silenceNanos != messenger.settings().silenceNanos) {
      silenceNanos = messenger.settings().silenceNanos;
      listeningSinceNanos = worker.nowNanos();
      mustAnnounce = true;
      timer.fireAt(worker.nowNanos());
    }
  }

  /** Takes the type of a KEEPALIVE, which is the peer's new silence time-out, or else 0. */
  public void onKeepalive(int silenceMillis) {
    if (silenceMillis > 0) {
      keepaliveNanos = keepaliveNanosFor(silenceMillis);
      timer.fireAt(worker.nowNanos());
    }
  }

  private static long keepaliveNanosFor(int silenceMillis) {
    return Math.max(MIN_KEEPALIVE_NANOS, silenceMillis * 1_000_000L / 4);
  }

  private void check() {
    long now = worker.nowNanos();

    // A stalled worker could not have read the peer's keepalives, so the silence is timed afresh.
    // That never happens twice in a row, or a slow worker would never notice a dead peer.
    wasHeldUp = !wasHeldUp && now - checkDueNanos > silenceNanos / 4;
    listeningSinceNanos = wasHeldUp ? now : listeningSinceNanos;
    long deadAt = Math.max(listeningSinceNanos, link.lastHeardNanos()) + silenceNanos;
    if (now >= deadAt) {
      link.onFailure(new SocketTimeoutException("silent for " + silenceNanos / 1_000_000 + " ms"));
      return;
    }
    long validNanos = link.validNanos();
    if (validNanos <= 0) {
      link.onFailure(new SSLException("the certificate that admitted it has expired"));
      return;
    }
    if (now >= keepaliveDueNanos()) {
      lastKeepaliveNanos = now;
      sendKeepalive.run();
    }
    checkDueNanos =
        Math.min(
            Math.min(deadAt, now + Math.min(silenceNanos / 4, validNanos)), keepaliveDueNanos());
    timer.fireAt(checkDueNanos);
    if (mustAnnounce) {
      mustAnnounce = false;
      link.run(
          () -> link.send(Header.KEEPALIVE, Settings.millis(silenceNanos), ByteBuffer.allocate(0)));
    }
  }

  private long keepaliveDueNanos() {
    return Math.max(lastKeepaliveNanos, link.lastWroteNanos()) + keepaliveNanos;
  }
}
