package org.cuttle.internal.engine;

import org.agrona.concurrent.NanoClock;

/**
 * The clock of a messenger that the application polls. It is the application's clock, counted from
 * the messenger's start. The application's clock may stand still, and a close needs its time-outs
 * to expire, so once a close begins this clock also advances in real time. Any thread may read it.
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
