package org.cuttle.rdma;

import org.cuttle.metrics.Counter;
import org.cuttle.transport.LinkHandler;

/**
 * The reasons for which one transmit queue is stopped. It wakes when the last has gone. Its
 * worker's.
 */
@SuppressWarnings("EnumOrdinal") // A bit for each reason keeps a look-up off the hot path.
final class Stops {
  private final LinkHandler counters;
  private final int queuePair;
  private long reasons;

  Stops(LinkHandler counters, int queuePair) {
    this.counters = counters;
    this.queuePair = queuePair;
  }

  boolean any() {
    return reasons != 0;
  }

  boolean has(Counter reason) {
    return (reasons & 1L << reason.ordinal()) != 0;
  }

  /** Adds the reason if {@code condition} holds, and returns that. */
  boolean stopIf(boolean condition, Counter reason) {
    if (condition && !has(reason)) {
      counters.count(reason, 1);
      flip(reason, true);
    }
    return condition;
  }

  void clearIf(boolean condition, Counter reason) {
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
