package org.cuttle.rdma.queue;

import java.nio.ByteBuffer;
import org.cuttle.memory.Cluster;
import org.cuttle.rdma.wire.RendezvousMessage;

/**
 * Copies outgoing bytes into chunks of the send Cluster, when the bytes lie in memory that is not
 * registered with the device and so cannot be read by it. Each link has one. Only its worker may
 * use it.
 */
public final class BounceBuffer {
  private final ByteBuffer view;
  private final Cluster cluster;
  private final WorkQueue queue;

  /** False while other links are waiting for chunks, and it is not this one's turn. */
  public boolean hasTurn;

  /** Whether a chunk has been wanted in vain since this was last cleared. */
  public boolean starved;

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
    } else {
      starved = true;
    }
    return chunk != Cluster.NONE;
  }

  /** Copies bytes for the request that was begun last. Returns the copy's address. */
  public long copy(ByteBuffer source, int offset, int length) {
    long address = claim(length);
    view.put((int) (address - cluster.base()), source.clear(), offset, length);
    return address;
  }

  /**
   * Writes the notice that goes before {@code length} bytes of a declined transfer. Returns its
   * address.
   */
  public long writeDataNotice(int id, int length) {
    long address = claim(RendezvousMessage.BYTES);
    int at = (int) (address - cluster.base());
    RendezvousMessage.write(view, at, RendezvousMessage.DATA, id, length, 0, 0, 0);
    return address;
  }

  private long claim(int length) {
    if (chunk != Cluster.NONE) {
      queue.ring.hold(chunk);
      chunk = Cluster.NONE;
    }
    next += length;
    return next - length;
  }
}
