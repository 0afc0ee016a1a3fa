package org.cuttle.internal.connection;

import java.io.IOException;
import java.net.SocketTimeoutException;
import org.cuttle.internal.session.Session;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.metrics.Counter;

/**
 * Tells, from one sweep for memory to the next, whether a connection's peer has stalled while it
 * has memory of this end's, and takes that back. A peer that is only slow, or waiting its turn, is
 * never touched. Only its worker may use it.
 */
public final class StallDetector {
  public static final long SWEEP_INTERVAL_NANOS = 250_000_000;

  /**
   * A peer with no link for this long gives up the data of half-received messages, and sends it
   * again.
   */
  private static final long ABSENT_NANOS = 1_000_000_000;

  private final Lifecycle lifecycle;
  private final long silenceNanos;

  // Sweeps are counted, not timed, so that a worker which was held up does not blame its peers.
  private int absentSweeps;
  private int unreadSweeps;
  private long linksSeen;
  private long replyProgressSeen;

  StallDetector(Lifecycle lifecycle, long silenceNanos) {
    this.lifecycle = lifecycle;
    this.silenceNanos = silenceNanos;
  }

  public Session session() {
    return lifecycle.session();
  }

  /**
   * Looks at the session once. Returns how much memory of half-received messages that has freed.
   *
   * @param mayRecall whether to ask for credit that is lying idle
   * @param mayEvict whether others are waiting for memory to receive in
   * @param mayReset whether absent peers' fronts, which go only with their sessions, take too much
   */
  public long sweep(boolean mayRecall, boolean mayEvict, boolean mayReset) {
    Session session = lifecycle.session();
    long before = session.partialMemory();
    if (lifecycle.isLive()) {
      lifecycle.supervisor().run(() -> sweep(session, mayRecall, mayEvict, mayReset));
    }
    lifecycle.supervisor().requestReview();
    return before - session.partialMemory();
  }

  private void sweep(Session session, boolean mayRecall, boolean mayEvict, boolean mayReset) {
    long links = lifecycle.status().links();
    // During a handshake this end may have told the peer its positions, so no data may be dropped.
    boolean absent = !lifecycle.isLinked() && !lifecycle.isGreeting();
    absentSweeps = lifecycle.isLinked() || links != linksSeen ? 0 : absentSweeps + 1;
    linksSeen = links;
    int stalledSweeps = session.sweep(mayRecall);

    if (mayEvict && lifecycle.isLinked() && lasts(stalledSweeps, silenceNanos)) {
      lifecycle.failLink(
          new SocketTimeoutException(
              "it has stalled inside a large message, or keeps credit that it does not use, while memory is short"));
      dropPartialData(session, true);
    } else if (mayEvict && absent && lasts(absentSweeps, ABSENT_NANOS)) {
      dropPartialData(session, false);
    }
    if (mayReset
        && absent
        && lasts(absentSweeps, silenceNanos)
        && session.partialFrontMemory() > 0) {
      evict("it is away inside a message, and partialMemory was used up");
    } else if (hasStoppedReading(session)) {
      evict("it has stopped reading its replies, and others wait for their part of memoryLimit");
    }
  }

  private void dropPartialData(Session session, boolean lostItsLink) {
    long before = session.partialMemory();
    if (!lifecycle.isGreeting() && !lifecycle.hasEnded()) {
      session.dropPartialData();
    }
    lifecycle
        .status()
        .counters()
        .add(Counter.PARTIALS_DROPPED, lostItsLink || session.partialMemory() < before ? 1 : 0);
  }

  private boolean hasStoppedReading(Session session) {
    long progress = session.replyProgress();
    if (Math.abs(progress - replyProgressSeen) < Session.PROGRESS_BYTES
        && lifecycle.keepsOthersFromReplying()) {
      unreadSweeps++;
    } else {
      unreadSweeps = 0;
      replyProgressSeen = progress;
    }
    return lasts(unreadSweeps, silenceNanos);
  }

  private void evict(String reason) {
    if (!lifecycle.hasEnded()) {
      lifecycle.status().counters().add(Counter.SESSIONS_DROPPED, 1);
      lifecycle.reset(
          Warning.EVICTED, new IOException("Gave up on " + lifecycle.status() + ": " + reason));
    }
  }

  private static boolean lasts(int sweeps, long nanos) {
    return sweeps > 1 && sweeps * SWEEP_INTERVAL_NANOS >= nanos;
  }
}
