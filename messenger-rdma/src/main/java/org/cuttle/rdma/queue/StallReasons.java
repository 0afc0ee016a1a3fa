package org.cuttle.rdma.queue;

import org.cuttle.metrics.Counter;
import org.cuttle.transport.LinkHandler;

/**
 * The set of reasons for which one link has stopped sending, such as a full send queue or a lack of
 * credits. The link may send again once the set is empty. Only its worker may use it.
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
