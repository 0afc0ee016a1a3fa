package org.cuttle.rdma.queue;

import java.io.IOException;
import java.util.Arrays;
import org.cuttle.memory.Cluster;
import org.cuttle.rdma.credit.CreditPool;
import org.cuttle.rdma.region.DeviceRegistration;
import org.cuttle.rdma.verbs.ReceiveBatch;
import org.cuttle.rdma.verbs.Verbs;

/**
 * A shared receive queue and the chunks that it keeps posted. Only its worker may use it.
 *
 * <p>A buffer that is half filled when its queue pair fails may never complete. Devices take
 * buffers in the order posted. So one that is still outstanding long after later ones have
 * completed counts as lost, and no peer is given a credit for it.
 */
public final class ReceiveQueue {
  /** Posted but never granted, to cover buffers that are lost and not yet counted so. */
  private static final int SLACK = 4;

  private static final long NOT_POSTED = Long.MAX_VALUE;

  private final Cluster cluster;
  private final Verbs.SharedQueue queue;
  private final ReceiveBatch batch;
  private final long[] handles;

  /** By chunk index, the number of the post that it is waiting in. */
  private final long[] postedAs;

  private final WorkTrace trace;
  private long newestCompleted;
  private long newestAtLastCount;
  private int lost;

  public ReceiveQueue(Cluster cluster, DeviceRegistration registration, WorkTrace trace, int depth)
      throws IOException {
    this.trace = trace;
    this.cluster = cluster;
    this.batch = new ReceiveBatch(cluster.chunkSize(), registration.receive().localKey());
    this.handles = new long[depth];
    this.postedAs = new long[cluster.chunkCount()];
    Arrays.fill(postedAs, NOT_POSTED);
    if (depth < SLACK + CreditPool.FLOOR
        || cluster.take((long) depth * cluster.chunkSize(), handles) < 0) {
      throw new IOException("too few receive chunks are free. Raise receiveMemory.");
    }
    try {
      this.queue = registration.domain().createSharedQueue(depth);
    } catch (IOException e) {
      cluster.release(handles, depth);
      throw e;
    }
  }

  public void postAll() throws IOException {
    for (long handle : handles) {
      add(cluster.address(handle));
      if (batch.count() == ReceiveBatch.CAPACITY) {
        repost();
      }
    }
    repost();
  }

  public Verbs.SharedQueue queue() {
    return queue;
  }

  /** Returns how many buffers may be promised to peers. */
  public int creditable() {
    return handles.length - SLACK - lost;
  }

  /**
   * Takes back a completed buffer, which keeps its bytes until {@link #repost}. Returns its number.
   */
  public long onCompleted(long address) {
    long number = postedAs[cluster.indexOf(address)];
    newestCompleted = Math.max(newestCompleted, number);
    add(address);
    return number;
  }

  public void repost() throws IOException {
    if (batch.count() > 0) {
      for (int i = 0; WorkTrace.isOn() && i < batch.count(); i++) {
        trace.posted(
            postedAs[cluster.indexOf(batch.id(i))],
            WorkTrace.RECEIVE,
            cluster.chunkSize(),
            batch.count(),
            true);
      }
      try {
        queue.post(batch);
      } finally {
        batch.clear();
      }
    }
  }

  /** Counts the lost buffers. Returns whether so many are lost that the queue should be rebuilt. */
  public boolean countLost() {
    lost = 0;
    for (long post : postedAs) {
      lost += post < newestAtLastCount ? 1 : 0;
    }
    newestAtLastCount = newestCompleted;
    return lost > handles.length / 2;
  }

  /** Every queue pair must have been destroyed. */
  public void destroy() {
    queue.destroy();
    cluster.release(handles, handles.length);
  }

  private void add(long address) {
    postedAs[cluster.indexOf(address)] = trace.nextNumber();
    batch.add(address);
  }
}
