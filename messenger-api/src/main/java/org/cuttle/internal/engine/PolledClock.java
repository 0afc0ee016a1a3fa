package org.cuttle.internal.engine;

import org.agrona.concurrent.NanoClock;

/**
 * The application's clock, counted from the messenger's start. A close has time-outs, so once that
 * begins this clock also advances in real time, in case the application's stands still.
 */
public final class PolledClock implements NanoClock {
  private final NanoClock clock;
  private final long origin;
  private long realTimeOrigin;
  private volatile boolean closing;

  public PolledClock(NanoClock clock) {
    this.clock = clock;
    this.origin = clock.nanoTime();
  }

  @Override
  public long nanoTime() {
    long now = clock.nanoTime() - origin;
    return closing ? Math.max(now, System.nanoTime() - realTimeOrigin) : now;
  }

  synchronized void onClosing() {
    realTimeOrigin = System.nanoTime() - nanoTime();
    closing = true;
  }
}
