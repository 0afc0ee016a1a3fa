package org.cuttle.internal.link;

import java.io.IOException;
import java.net.ProtocolException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import javax.net.ssl.SSLException;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.runtime.Supervisor;
import org.cuttle.internal.session.GatherList;
import org.cuttle.internal.session.Session;
import org.cuttle.internal.worker.Flush;
import org.cuttle.internal.worker.Timer;
import org.cuttle.internal.worker.Worker;

/**
 * Runs a session over one link: feeds it frames, writes its output, and keeps the link alive. A
 * connection makes a new one for each link. Only its worker may use it.
 */
public final class SessionLink implements FramedLink.Owner {
  /** The connection's state machine. */
  public interface Owner {
    void onGoodbye(int reason);

    /** The link has failed, and is closed. */
    void onLinkFailed(IOException cause);

    /** A round of output is over. It is called only after {@link #reportFlushes}. */
    void onFlushed();
  }

  /** GOODBYE's reason: the connection was closed. */
  public static final int CLOSED = 0;

  /** GOODBYE's reason: the whole messenger is stopping, and may be started again. */
  public static final int SHUTDOWN = 1;

  /** How long an acknowledgement waits for a message to travel with. */
  private static final long ACK_DELAY_NANOS = 20_000_000;

  /** Acknowledgements that nobody is waiting for travel with messages no more often than this. */
  private static final long ACK_INTERVAL_NANOS = ACK_DELAY_NANOS / 2;

  private static final long MIN_KEEPALIVE_NANOS = 10_000_000;

  /**
   * After this much of one read has been handled, its answers leave at once, so that the peer works
   * on those while this end handles the rest. The answers then about fill a 64 KiB packet, which
   * costs the kernel little more than a small one.
   */
  private static final int EARLY_FLUSH_WORK_BYTES = 66 * 1024;

  private final FramedLink link;
  private final Owner owner;
  private final Supervisor supervisor;
  private final Session session;
  private final Worker worker;
  private final Runnable flushStep = this::flush;

  private final Flush flush;
  private final Timer liveness;
  private final Timer ackDelay;
  private final long silenceNanos;
  private final long keepaliveNanos;
  private long listeningSinceNanos;
  private long checkDueNanos = Timer.NEVER;
  private boolean wasHeldUp;
  private long lastSentNanos;
  private long nextAckNanos;
  private boolean ackDue;
  private boolean keepaliveDue;
  private boolean reportsFlushes;
  private boolean stopped;

  public SessionLink(
      Owner owner,
      Supervisor supervisor,
      Worker worker,
      Session session,
      FramedLink link,
      long silenceNanos,
      Greeting peer) {
    this.owner = owner;
    this.supervisor = supervisor;
    this.session = session;
    this.link = link;
    this.worker = worker;
    this.silenceNanos = silenceNanos;
    this.keepaliveNanos = Math.max(MIN_KEEPALIVE_NANOS, peer.silenceMillis() * 1_000_000L / 4);
    this.listeningSinceNanos = worker.nowNanos();
    this.lastSentNanos = listeningSinceNanos;
    this.flush = worker.newFlush(() -> supervisor.run(flushStep));
    this.liveness = supervisor.newTimer(this::checkLiveness);
    this.ackDelay = worker.newTimer(this::onAckDelayOver);
  }

  public FramedLink framed() {
    return link;
  }

  public void reportFlushes() {
    reportsFlushes = true;
  }

  public void start() {
    link.handTo(this, session);
    liveness.fireAt(worker.nowNanos());
    flush.request();
  }

  public void requestFlush() {
    flush.request();
  }

  /** Lets go of the link, which the caller then closes or mutes. */
  public void stop() {
    stopped = true;
    liveness.cancel();
    ackDelay.cancel();
  }

  /**
   * Sends the last acknowledgements and a farewell, unless the link is inside a frame or a
   * transfer.
   */
  public void sayGoodbye(int reason) {
    stop();
    if (link.isBlocked() || session.hasLoans()) {
      link.close();
    } else {
      session.addAcks(link.gather());
      link.gather().addControl(Header.GOODBYE, reason);
      link.closeAfterPeer();
    }
  }

  @Override
  public void admit(Header header) throws ProtocolException {
    if (header.kind != Header.KEEPALIVE && header.kind != Header.GOODBYE) {
      session.admit(header);
    }
  }

  @Override
  public void onFrame(Header header, ByteBuffer bytes, int frontAt) throws ProtocolException {
    if (header.kind == Header.GOODBYE) {
      owner.onGoodbye(header.type);
    } else if (header.kind != Header.KEEPALIVE) {
      session.onFrame(header, bytes, frontAt);
      if (session.workSinceFill() >= EARLY_FLUSH_WORK_BYTES && session.mayHaveOutput()) {
        flush();
      }
    }
  }

  @Override
  public void onActivity() {
    flush.request();
  }

  @Override
  public void onFailure(IOException cause) {
    supervisor.run(() -> owner.onLinkFailed(cause));
  }

  @Override
  public void onEngineFailure(Throwable thrown) {
    supervisor.abort(thrown);
  }

  private void flush() {
    try {
      if (!stopped && !link.isBlocked()) {
        writeRound();
      }
    } catch (IOException e) {
      link.onFailure(e);
    }
    if (reportsFlushes && !stopped) {
      owner.onFlushed();
    }
  }

  /** Writes one round, after which the worker's other links get their turn. */
  private void writeRound() throws IOException {
    session.onWritten();
    if (ackDue || keepaliveDue || session.mayHaveOutput()) {
      fill(link.gather());
      if (!link.write()) {
        return;
      }
      session.onWritten();
      if (session.mayHaveOutput()) {
        flush.request();
      }
    }
    if (session.mayOweAck()) {
      ackDelay.fireBy(worker.nowNanos() + ACK_DELAY_NANOS);
    }
  }

  private void fill(GatherList gather) {
    session.fill(gather, worker.nowNanos());
    if (ackDue || (!gather.isEmpty() && worker.nowNanos() >= nextAckNanos)) {
      session.addAcks(gather);
      nextAckNanos = worker.nowNanos() + ACK_INTERVAL_NANOS;
      ackDelay.cancel();
    }
    if (keepaliveDue && gather.isEmpty()) {
      gather.addControl(Header.KEEPALIVE, 0);
    }
    ackDue = false;
    keepaliveDue = false;
    lastSentNanos = gather.isEmpty() ? lastSentNanos : worker.nowNanos();
  }

  private void onAckDelayOver() {
    ackDue = true;
    flush.request();
  }

  private void checkLiveness() {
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
    if (now >= lastSentNanos + keepaliveNanos) {
      lastSentNanos = now;
      keepaliveDue = true;
      flush.request();
    }
    checkDueNanos =
        Math.min(
            Math.min(deadAt, now + Math.min(silenceNanos / 4, validNanos)),
            lastSentNanos + keepaliveNanos);
    liveness.fireAt(checkDueNanos);
  }
}
