package org.cuttle.internal.lifecycle;

import java.io.IOException;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.internal.frame.CorruptFrameException;
import org.cuttle.internal.status.ConnectionPart;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.worker.Timer;

/**
 * Decides when one connection gives up. It times the wait for a link and the wait for a close to
 * drain, and counts the links in a row that have failed on damaged data. Only the connection's
 * worker may use it.
 */
final class ConnectionTimeouts extends ConnectionPart {
  /**
   * If this many links in a row fail a data checksum, with nothing delivered between them, the
   * fault is in the message and not in the network.
   */
  private static final int MAX_FRUITLESS_LINKS = 32;

  /**
   * A connection that has lost its link, and has had no other for this long, is not soon mended.
   */
  private static final long SHORT_BREAK_NANOS = 1_000_000_000;

  private final AtomicInteger waitingSessions;
  private final Timer timer;
  private final Timer shortBreak;

  private long waitingSinceNanos = Timer.NEVER;
  private long closeByNanos = Timer.NEVER;
  private boolean countedAsWaiting;
  private long progressAtLastDamage;
  private int fruitlessLinks;

  private boolean timeIsUp;

  ConnectionTimeouts(ConnectionStatus status, AtomicInteger waitingSessions, Runnable onLongBreak) {
    super(status);
    this.shortBreak = supervisor.newTimer(onLongBreak);
    this.waitingSessions = waitingSessions;
    this.timer =
        worker.newTimer(
            () -> {
              timeIsUp = true;
              supervisor.requestReview();
            });
  }

  /** Returns whether the wait for a link, or for a close, has run out. */
  boolean isTimeUp() {
    return timeIsUp;
  }

  void onLinkAwaited() {
    timeIsUp = false;
    waitingSinceNanos = worker.nowNanos();
    applyLimits();
    if (status.links() > 0) {
      shortBreak.fireAt(worker.nowNanos() + SHORT_BREAK_NANOS);
    }
  }

  /** Takes the sessionTimeout that the settings now have, if the session is waiting for a link. */
  void applyLimits() {
    if (waitingSinceNanos != Timer.NEVER) {
      timer.fireAt(Math.min(waitingSinceNanos + messenger.settings().sessionNanos, closeByNanos));
    }
  }

  void onLinked() {
    timeIsUp = false;
    stopWaiting();
    timer.fireAt(closeByNanos);
  }

  void onClosing() {
    closeByNanos = worker.nowNanos() + messenger.settings().closeNanos;
    timer.fireBy(closeByNanos);
  }

  void onEnded() {
    stopWaiting();
    timer.cancel();
  }

  boolean isPastCloseTime() {
    return worker.nowNanos() >= closeByNanos;
  }

  /**
   * Counts an accepted session that has lost its link. Returns whether there is room for it to
   * wait.
   */
  boolean mayWaitForPeer() {
    countedAsWaiting = true;
    return waitingSessions.incrementAndGet() <= messenger.settings().maxWaitingSessions;
  }

  /**
   * Returns whether the session should get another link, after one that failed with {@code cause}.
   * {@code progress} is the session's count of progress so far.
   */
  boolean isWorthResuming(IOException cause, long progress) {
    if (cause instanceof CorruptFrameException damage && damage.isInData()) {
      fruitlessLinks = progress == progressAtLastDamage ? fruitlessLinks + 1 : 0;
      progressAtLastDamage = progress;
    }
    return fruitlessLinks < MAX_FRUITLESS_LINKS;
  }

  private void stopWaiting() {
    waitingSinceNanos = Timer.NEVER;
    shortBreak.cancel();
    if (countedAsWaiting) {
      countedAsWaiting = false;
      waitingSessions.decrementAndGet();
    }
  }
}
