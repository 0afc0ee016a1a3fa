package org.cuttle.internal.region;

import java.util.List;

/**
 * How much one lane has under way, and how fast it has lately been. From these, each lane decides
 * whether to take a transfer's next slice or to leave it to the others. It does no I/O and reads no
 * clock. Only the lane's worker changes it, and any thread may read it.
 */
final class Pace {
  /**
   * A lane that has been idle for this long takes a slice whatever its speed was. So one that was
   * found to be slow gets another try, and none waits for ever for a lane whose worker is stuck.
   */
  private static final long PROBE_NANOS = 100_000_000;

  /** Each slice that ends takes this much weight from the earlier ones. */
  private static final double DECAY = 1 / 16.0;

  private volatile boolean isLinked;
  private volatile long busyBytes;

  /** When a slice last ended, or the lane last stopped being idle. */
  private volatile long sinceNanos;

  /** It is 0 while it is not known. */
  private volatile double nanosPerByte;

  private double recentNanos;
  private double recentBytes;

  long busyBytes() {
    return busyBytes;
  }

  /** The lane has a new link, of which nothing is known, or has lost its link. */
  void setLinked(boolean linked, long nowNanos) {
    isLinked = linked;
    nanosPerByte = 0;
    restart(0, nowNanos);
  }

  void onTaken(int bytes, long nowNanos) {
    if (busyBytes == 0) {
      // What came before weighs no more than one slice, so that one delay is soon forgotten.
      restart(isDueForProbe(nowNanos) ? 0 : Math.min(recentBytes, bytes), nowNanos);
    }
    long busy = busyBytes + bytes;
    busyBytes = busy;
  }

  /** A slice has ended. Only one that {@code hasLanded} says anything about the lane's speed. */
  void onEnded(int bytes, boolean hasLanded, long nowNanos) {
    if (hasLanded) {
      recentNanos += nowNanos - sinceNanos - DECAY * recentNanos;
      recentBytes += bytes - DECAY * recentBytes;
      nanosPerByte = Math.max(1, recentNanos) / recentBytes;
      sinceNanos = nowNanos;
    }
    long busy = busyBytes - bytes;
    busyBytes = busy;
  }

  /**
   * Returns whether this lane should take a slice. It should if no other lane would finish the
   * slice sooner, or if it would finish before the others together could finish all that is left.
   *
   * @param lanes the transfer's lanes, this one included
   * @param leftBytes all of the transfer that no lane has taken, the slice included
   */
  boolean shouldTake(List<Pace> lanes, int sliceBytes, long leftBytes, long nowNanos) {
    if (isDueForProbe(nowNanos)) {
      return true;
    }
    // A lane whose speed is not known counts as being as fast as the fastest.
    double fastest = Double.POSITIVE_INFINITY;
    for (Pace lane : lanes) {
      fastest = Math.min(fastest, lane.isLinked ? lane.measured(fastest) : fastest);
    }
    fastest = Double.isInfinite(fastest) ? 1 : fastest;

    double soonestOther = Double.POSITIVE_INFINITY;
    double othersBytes = leftBytes;
    double othersRate = 0;
    for (Pace lane : lanes) {
      if (lane != this && lane.isLinked) {
        double cost = lane.expected(nowNanos, fastest);
        soonestOther = Math.min(soonestOther, (lane.busyBytes + sliceBytes) * cost);
        othersBytes += lane.busyBytes;
        othersRate += 1 / cost;
      }
    }
    double own = (busyBytes + sliceBytes) * expected(nowNanos, fastest);
    return own <= soonestOther || own <= othersBytes / othersRate;
  }

  /** Returns the nanoseconds that a byte has lately taken, or {@code otherwise} if not known. */
  private double measured(double otherwise) {
    double known = nanosPerByte;
    return known == 0 ? otherwise : known;
  }

  /** As {@link #measured}, but a lane that has finished nothing for a long time counts as slow. */
  private double expected(long nowNanos, double otherwise) {
    long busy = busyBytes;
    double stalled = busy == 0 ? 0 : (double) (nowNanos - sinceNanos) / busy;
    return Math.max(measured(otherwise), stalled);
  }

  private boolean isDueForProbe(long nowNanos) {
    return busyBytes == 0 && nowNanos - sinceNanos > PROBE_NANOS;
  }

  private void restart(double weightBytes, long nowNanos) {
    recentBytes = weightBytes;
    recentNanos = weightBytes * nanosPerByte;
    sinceNanos = nowNanos;
  }
}
