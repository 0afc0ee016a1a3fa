package org.cuttle.rdma.queue;

import java.nio.ByteBuffer;
import org.cuttle.memory.Cluster;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.Pieces;

/**
 * Copies bytes that are not registered with the device into send chunks. Each link has one. Only
 * its worker may use it.
 */
public final class BounceBuffer {
  private final ByteBuffer view;
  private final Cluster cluster;
  private final WorkQueue queue;

  /** False while other links are waiting for chunks, and it is not this one's turn. */
  public boolean hasTurn;

  private long chunk = Cluster.NONE;
  private long next;

  public BounceBuffer(QueueContext context, WorkQueue queue) {
    this.view = context.sendView();
    this.cluster = context.memory().send();
    this.queue = queue;
  }

  /** Takes a chunk for the next request, or returns false. */
  public boolean take() {
    chunk = hasTurn ? cluster.take() : Cluster.NONE;
    if (chunk != Cluster.NONE) {
      next = cluster.address(chunk);
    }
    return chunk != Cluster.NONE;
  }

  /**
   * Copies part of the first piece for the request that was begun last. Returns the copy's address.
   */
  public long copy(Pieces pieces, int skip, int length) {
    if (chunk != Cluster.NONE) {
      queue.ring.hold(chunk);
      chunk = Cluster.NONE;
    }
    view.put((int) (next - cluster.base()), pieces.select(0), pieces.offset(0) + skip, length);
    queue.counters.count(Counter.BYTES_COPIED, pieces.isData(0) ? length : 0);
    next += length;
    return next - length;
  }
}
