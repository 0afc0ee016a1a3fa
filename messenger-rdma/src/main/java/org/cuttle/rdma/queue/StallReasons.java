package org.cuttle.rdma.queue;

import org.cuttle.metrics.Counter;
import org.cuttle.transport.LinkHandler;

/**
 * The reasons for which one transmit queue is stopped. It wakes when the last has gone. Only its
 * worker may use it.
 */
@SuppressWarnings("EnumOrdinal") // A bit for each reason keeps a look-up off the hot path.
public final class StallReasons {
  private final LinkHandler counters;
  private final int queuePair;
  private long reasons;

  public StallReasons(LinkHandler counters, int queuePair) {
    this.counters = counters;
    this.queuePair = queuePair;
  }

  public boolean any() {
    return reasons != 0;
  }

  public boolean has(Counter reason) {
    return (reasons & 1L << reason.ordinal()) != 0;
  }

  /** Adds the reason if {@code condition} holds, and returns that. */
  public boolean stopIf(boolean condition, Counter reason) {
    if (condition && !has(reason)) {
      counters.count(reason, 1);
      flip(reason, true);
    }
    return condition;
  }

  public void clearIf(boolean condition, Counter reason) {
    if (condition && has(reason)) {
      flip(reason, false);
    }
  }

  private void flip(Counter reason, boolean stopped) {
    reasons ^= 1L << reason.ordinal();
    if (WorkTrace.isOn()) {
      WorkTrace.queueChanged(queuePair, stopped, reason);
    }
  }
}
