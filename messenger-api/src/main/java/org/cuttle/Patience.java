package org.cuttle;

import java.io.IOException;
import org.cuttle.frame.CorruptFrameException;
import org.cuttle.worker.Timer;
import org.cuttle.worker.Worker;

/**
 * How long one connection goes on waiting: for a link, for a close to drain, and for sound data.
 * Its worker's.
 */
final class Patience {
  /**
   * Damaged data on so many links in a row, with nothing delivered between, is in the message
   * itself.
   */
  private static final int MAX_FRUITLESS_LINKS = 32;

  private final Worker worker;
  private final Engine engine;
  private final Timer timer;
  private long closeByNanos = Timer.NEVER;
  private boolean countedAsWaiting;
  private long progressAtLastDamage;
  private int fruitlessLinks;

  Patience(Station station, Runnable onTimeUp) {
    this.worker = station.worker;
    this.engine = station.engine;
    this.timer = worker.newTimer(onTimeUp);
  }

  void onLinkAwaited() {
    timer.fireAt(Math.min(worker.nowNanos() + engine.settings.sessionNanos, closeByNanos));
  }

  void onLinked() {
    stopWaiting();
    timer.fireAt(closeByNanos);
  }

  void onClosing() {
    closeByNanos = worker.nowNanos() + engine.settings.closeNanos;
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
    return engine.waitingSessions.incrementAndGet() <= engine.settings.maxWaitingSessions;
  }

  /** Returns whether a link that failed in this way is worth another, given the progress so far. */
  boolean isWorthResuming(IOException cause, long progress) {
    if (cause instanceof CorruptFrameException damage && damage.isInData()) {
      fruitlessLinks = progress == progressAtLastDamage ? fruitlessLinks + 1 : 0;
      progressAtLastDamage = progress;
    }
    return fruitlessLinks < MAX_FRUITLESS_LINKS;
  }

  private void stopWaiting() {
    if (countedAsWaiting) {
      countedAsWaiting = false;
      engine.waitingSessions.decrementAndGet();
    }
  }
}
