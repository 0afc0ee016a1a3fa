package org.cuttle.internal.lifecycle;

import java.io.IOException;
import java.net.SocketTimeoutException;
import org.cuttle.internal.budget.Holder;
import org.cuttle.internal.send.BackPressure;
import org.cuttle.internal.session.Session;
import org.cuttle.metrics.Counter;

/**
 * Detects that a connection's peer has stopped making progress while this end holds memory for it,
 * and takes that memory back. While memory is short, the worker calls it at regular intervals, in a
 * <i>sweep</i> of all its connections, and each sweep is compared with the one before. Nothing is
 * taken from a peer that makes progress on any of its connections. Only the connection's worker may
 * use it.
 */
public final class StallDetector {
  public static final long SWEEP_INTERVAL_NANOS = 250_000_000;

  /**
   * When a peer has had no link for this long and others wait for memory, its half-received
   * messages are dropped, since it can send them again. It may also lose its session, if answers
   * are queued for it.
   */
  private static final long ABSENT_NANOS = 1_000_000_000;

  /**
   * A connection that holds no more than this is never evicted. Evicting it would free too little
   * to help anybody.
   */
  private static final int TRIFLE_BYTES = 16 * 1024;

  private final Lifecycle lifecycle;

  // Sweeps are counted, not timed, so that a worker which was held up does not blame its peers.
  private int absentSweeps;

  /** For how many sweeps the peer's process has made no progress, while it had memory here. */
  private int quietSweeps;

  private long linksSeen;
  private long messagesSeen;
  private long bytesSeen;
  private int progressSeen;

  StallDetector(Lifecycle lifecycle) {
    this.lifecycle = lifecycle;
  }

  /**
   * Tells the peer's other connections whether this one has moved. In each sweep, call it for all
   * connections before calling {@link #sweep} for any.
   */
  public void noteProgress() {
    Session session = lifecycle.session();
    Holder peer = lifecycle.backPressure().holder();
    long messages = session.progress();
    long bytes = session.bytesMoved();
    if (peer != null && (messages != messagesSeen || bytes - bytesSeen >= Session.PROGRESS_BYTES)) {
      messagesSeen = messages;
      bytesSeen = bytes;
      peer.onProgress();
    }
  }

  /**
   * Takes back what lies idle. If {@code othersWait}, a peer that has stopped loses its
   * half-received messages, which it can send again.
   */
  public void sweep(boolean othersWait) {
    if (lifecycle.isLive()) {
      lifecycle.supervisor().run(() -> sweep(lifecycle.session(), othersWait));
    }
    lifecycle.supervisor().requestReview();
  }

  /** Returns whether memory has been granted for answers that the peer has asked for with WANT. */
  public boolean hasWantedAnswers() {
    return lifecycle.backPressure().hasWantedAnswers();
  }

  public boolean isAbsent() {
    return lasts(absentSweeps, ABSENT_NANOS);
  }

  /**
   * Returns what ending the session would free, or 0 if the peer has not stopped for long enough.
   */
  public long evictableBytes() {
    BackPressure queues = lifecycle.backPressure();
    int stoppedSweeps = Math.min(absentSweeps, quietSweeps);
    boolean mayLoseAnswers =
        lasts(stoppedSweeps, ABSENT_NANOS) || lasts(quietSweeps, silenceNanos());
    // A peer with a link that takes no messages is pushing back, as it may for as long as it likes.
    long bytes =
        (mayLoseAnswers ? queues.heldBytes(true) : 0)
            + (lasts(stoppedSweeps, silenceNanos()) ? queues.heldBytes(false) : 0);
    return bytes > TRIFLE_BYTES && !lifecycle.hasEnded() ? bytes : 0;
  }

  public void evict() {
    String reason = lifecycle.isLinked() ? "it has stopped reading its replies" : "it is away";
    IOException cause =
        new IOException(
            "Gave up on "
                + lifecycle.status()
                + ": "
                + reason
                + ", and others wait for its part of memoryLimit");
    lifecycle.status().counters().add(Counter.SESSIONS_DROPPED, 1);
    lifecycle.supervisor().run(() -> lifecycle.evict(cause));
  }

  private void sweep(Session session, boolean othersWait) {
    lifecycle.trim();
    long links = lifecycle.status().links();
    absentSweeps = lifecycle.isLinked() || links != linksSeen ? 0 : absentSweeps + 1;
    linksSeen = links;
    int stalledSweeps = session.sweep();
    BackPressure queues = lifecycle.backPressure();
    Holder peer = queues.holder();
    int progress = peer == null ? 0 : peer.progress();
    boolean holds = stalledSweeps > 0 || queues.heldBytes(true) > TRIFLE_BYTES || absentSweeps > 0;
    quietSweeps = holds && progress == progressSeen ? quietSweeps + 1 : 0;
    progressSeen = progress;
    queues.setStopped(quietSweeps > 1 && queues.heldBytes(true) > TRIFLE_BYTES);
    if (othersWait
        && lifecycle.isLinked()
        && lasts(Math.min(stalledSweeps, quietSweeps), silenceNanos())) {
      lifecycle.failLink(
          new SocketTimeoutException(
              "it has stalled inside a large message, or keeps credit that it does not use, while memory is short"));
      dropPartials(session, true);
    } else if (othersWait && isAbsent()) {
      dropPartials(session, false);
    }
  }

  private void dropPartials(Session session, boolean lostItsLink) {
    long before = session.partialMemory();
    // During a handshake this end may have told the peer its positions, so no data may be dropped.
    if (!lifecycle.isGreeting() && !lifecycle.hasEnded()) {
      session.dropPartials();
    }
    lifecycle
        .status()
        .counters()
        .add(Counter.PARTIALS_DROPPED, lostItsLink || session.partialMemory() < before ? 1 : 0);
  }

  private long silenceNanos() {
    return lifecycle.status().messenger.settings().silenceNanos;
  }

  private static boolean lasts(int sweeps, long nanos) {
    return sweeps > 1 && sweeps * SWEEP_INTERVAL_NANOS >= nanos;
  }
}
