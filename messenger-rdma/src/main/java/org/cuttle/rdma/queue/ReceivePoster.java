package org.cuttle.rdma.queue;

import java.io.IOException;
import java.util.Arrays;
import org.cuttle.rdma.region.Slab;
import org.cuttle.rdma.verbs.ReceiveBatch;

/**
 * Gathers receive buffers of one slab into a batch, and posts the batch to a receive queue. It
 * gives each post a number, and records the post in the {@link WorkTrace}. Only its worker may use
 * it.
 */
final class ReceivePoster {
  interface Target {
    void post(ReceiveBatch batch) throws IOException;
  }

  private static final long NOT_POSTED = Long.MAX_VALUE;

  private final Slab slab;
  private final WorkTrace trace;
  private final ReceiveBatch batch;

  /** By position in the slab, the number of the post that each buffer is waiting in. */
  private final long[] postedAs;

  ReceivePoster(Slab slab, WorkTrace trace) {
    this.slab = slab;
    this.trace = trace;
    this.batch = new ReceiveBatch(slab.bufferBytes, slab.localKey);
    this.postedAs = new long[slab.positions()];
    Arrays.fill(postedAs, NOT_POSTED);
  }

  long numberOf(long address) {
    return postedAs[slab.positionOf(address)];
  }

  int countPostedBefore(long number) {
    int count = 0;
    for (long post : postedAs) {
      count += post < number ? 1 : 0;
    }
    return count;
  }

  int gathered() {
    return batch.count();
  }

  void add(long address) {
    postedAs[slab.positionOf(address)] = trace.nextNumber();
    batch.add(address);
  }

  void discard() {
    batch.clear();
  }

  void post(Target target) throws IOException {
    if (batch.count() > 0) {
      for (int i = 0; WorkTrace.isOn() && i < batch.count(); i++) {
        trace.posted(
            numberOf(batch.id(i)), WorkTrace.RECEIVE, slab.bufferBytes, batch.count(), true);
      }
      try {
        target.post(batch);
      } finally {
        batch.clear();
      }
    }
  }
}
