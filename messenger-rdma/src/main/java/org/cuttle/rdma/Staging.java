package org.cuttle.rdma;

import org.cuttle.memory.Cluster;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.Pieces;

/** Copies bytes that no device knows into send chunks. One to a link, and owned by its worker. */
final class Staging {
  private final RdmaDriver driver;
  private final Cluster cluster;
  private final WorkQueue queue;

  /** False while other links are waiting for chunks, and it is not this one's turn. */
  boolean hasTurn;

  private long chunk = Cluster.NONE;
  private long next;

  Staging(RdmaDriver driver, WorkQueue queue) {
    this.driver = driver;
    this.cluster = driver.memory.send();
    this.queue = queue;
  }

  /** Takes a chunk for the next request, or returns false. */
  boolean take() {
    chunk = hasTurn ? cluster.take() : Cluster.NONE;
    if (chunk != Cluster.NONE) {
      next = cluster.address(chunk);
    }
    return chunk != Cluster.NONE;
  }

  /**
   * Copies part of the first piece for the request that was begun last. Returns the copy's address.
   */
  long copy(Pieces pieces, int skip, int length) {
    if (chunk != Cluster.NONE) {
      queue.ring.hold(chunk);
      chunk = Cluster.NONE;
    }
    driver.sendView.put(
        (int) (next - cluster.base()), pieces.select(0), pieces.offset(0) + skip, length);
    queue.counters.count(Counter.BYTES_COPIED, pieces.isData(0) ? length : 0);
    next += length;
    return next - length;
  }
}
