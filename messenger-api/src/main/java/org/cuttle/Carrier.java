package org.cuttle;

import java.io.IOException;
import java.net.ProtocolException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import org.cuttle.buffer.Block;
import org.cuttle.frame.Greeting;
import org.cuttle.frame.Header;
import org.cuttle.metrics.Counter;
import org.cuttle.session.Gather;
import org.cuttle.session.Session;
import org.cuttle.worker.Flush;
import org.cuttle.worker.Timer;
import org.cuttle.worker.Worker;

/**
 * Runs a session over one wire: feeds it, writes for it, and keeps the link alive. A connection has
 * one at a time, and a new one for each link. Owned by its worker.
 */
final class Carrier implements Wire.Owner {
  /** GOODBYE's reason: the connection was closed. */
  static final int CLOSED = 0;

  /** GOODBYE's reason: the whole messenger is stopping, and may be started again. */
  static final int SHUTDOWN = 1;

  /** How long an acknowledgement waits for a message to travel with. */
  private static final long ACK_DELAY_NANOS = 20_000_000;

  /** Acknowledgements that nobody is waiting for travel with messages no more often than this. */
  private static final long ACK_INTERVAL_NANOS = 1_000_000;

  private static final long MIN_KEEPALIVE_NANOS = 10_000_000;

  /**
   * After this much of one read has been handled, its answers leave at once, so that the peer works
   * on those while this end handles the rest. The answers then about fill a 64 KiB packet, which
   * costs the kernel little more than a small one.
   */
  private static final int EARLY_FLUSH_WORK_BYTES = 66 * 1024;

  final Wire wire;
  private final Lifecycle lifecycle;
  private final Session session;
  private final Worker worker;
  private final Runnable flushStep = this::flush;
  private final Runnable livenessStep = this::checkLiveness;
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
  private boolean stopped;

  Carrier(Lifecycle lifecycle, Station station, Session session, Wire wire, Greeting peer) {
    this.lifecycle = lifecycle;
    this.session = session;
    this.wire = wire;
    this.worker = station.worker;
    this.flush = worker.newFlush(() -> lifecycle.failures.run(flushStep));
    this.liveness = worker.newTimer(() -> lifecycle.failures.run(livenessStep));
    this.ackDelay = worker.newTimer(this::onAckDelayOver);
    this.silenceNanos = station.engine.settings.silenceNanos;
    this.keepaliveNanos = Math.max(MIN_KEEPALIVE_NANOS, peer.silenceMillis() * 1_000_000L / 4);
    this.listeningSinceNanos = worker.nowNanos();
    this.lastSentNanos = listeningSinceNanos;
  }

  void start() {
    wire.handTo(this);
    checkLiveness();
    flush.request();
  }

  void requestFlush() {
    flush.request();
  }

  /** Lets go of the wire, which the caller then closes or mutes. */
  void stop() {
    stopped = true;
    liveness.cancel();
    ackDelay.cancel();
  }

  /** Sends the last acknowledgements and a farewell, unless the link is stuck inside a frame. */
  void sayGoodbye(int reason) {
    stop();
    if (wire.isBlocked()) {
      wire.close();
    } else {
      session.addAcks(wire.gather());
      wire.gather().addControl(Header.GOODBYE, reason);
      wire.closeAfterPeer();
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
      lifecycle.onGoodbye(header.type);
    } else if (header.kind != Header.KEEPALIVE) {
      session.onFrame(header, bytes, frontAt);
      if (session.workSinceFill() >= EARLY_FLUSH_WORK_BYTES && session.mayHaveOutput()) {
        flush();
      }
    }
  }

  @Override
  public ByteBuffer landing(Header fragment, int length) {
    return session.landing(fragment, length);
  }

  @Override
  public Block landingBlock(Header fragment) {
    return session.landingBlock(fragment);
  }

  @Override
  public void onCopied(int bytes) {
    wire.count(Counter.BYTES_COPIED, bytes);
  }

  @Override
  public void onLanded(Header fragment, int length) throws IOException {
    session.onLanded(fragment, length);
  }

  @Override
  public void onActivity() {
    flush.request();
  }

  @Override
  public void onFailure(IOException cause) {
    lifecycle.failures.run(() -> lifecycle.onLinkFailed(cause));
  }

  @Override
  public void onEngineFailure(Throwable thrown) {
    lifecycle.failures.abort(thrown);
  }

  private void flush() {
    try {
      if (!stopped && !wire.isBlocked()) {
        writeRound();
      }
    } catch (IOException e) {
      wire.onFailure(e);
    }
    if (!stopped) {
      lifecycle.afterFlush();
    }
  }

  /** Writes one round, after which the worker's other links get their turn. */
  private void writeRound() throws IOException {
    session.onWritten();
    if (ackDue || keepaliveDue || session.mayHaveOutput()) {
      fill(wire.gather());
      if (!wire.write()) {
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

  private void fill(Gather gather) {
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
    // While this worker was held up, the peer could not be heard. That excuse serves once in a row.
    wasHeldUp = !wasHeldUp && now - checkDueNanos > silenceNanos / 4;
    listeningSinceNanos = wasHeldUp ? now : listeningSinceNanos;
    long deadAt = Math.max(listeningSinceNanos, wire.lastHeardNanos()) + silenceNanos;
    if (now >= deadAt) {
      wire.onFailure(new SocketTimeoutException("silent for " + silenceNanos / 1_000_000 + " ms"));
      return;
    }
    if (now >= lastSentNanos + keepaliveNanos) {
      lastSentNanos = now;
      keepaliveDue = true;
      flush.request();
    }
    checkDueNanos =
        Math.min(Math.min(deadAt, now + silenceNanos / 4), lastSentNanos + keepaliveNanos);
    liveness.fireAt(checkDueNanos);
  }
}
