package org.cuttle.rdma.queue;

import java.io.IOException;
import org.cuttle.rdma.credit.CreditPool;
import org.cuttle.rdma.region.Slab;
import org.cuttle.rdma.verbs.ReceiveBatch;
import org.cuttle.rdma.verbs.Verbs;

/**
 * A shared receive queue, whose buffers go to whichever link needs them.
 *
 * <p>A buffer that is half filled when its queue pair fails may never complete. Devices take
 * buffers in the order posted. So a buffer that is still outstanding long after later ones have
 * completed counts as lost, and no peer is given a credit for it. Only its worker may use this
 * class.
 */
public final class SharedReceives implements Receives {
  /**
   * This many buffers, or half of them, are enough to grant as extra credits to the links that are
   * busy.
   */
  private static final int AMPLE_SPARE = 128;

  private final Verbs.Domain domain;
  private final Verbs.SharedQueue queue;
  private final ReceivePoster.Target target;
  private final ReceivePoster poster;
  private final CreditPool credits;
  private final int depth;
  private long newestCompleted;
  private long newestAtLastCount;

  public SharedReceives(Verbs.Domain domain, Slab slab, WorkTrace trace) throws IOException {
    this.domain = domain;
    this.depth =
        Math.min(slab.buffers(), Math.min(domain.maxSharedReceives(), domain.maxCompletions() / 2));
    this.poster = new ReceivePoster(slab, trace);
    this.credits = new CreditPool(depth);
    this.queue = domain.createSharedQueue(depth);
    this.target = queue::post;
    try {
      for (int i = 0; i < depth; i++) {
        poster.add(slab.address(i));
        if (poster.gathered() == ReceiveBatch.CAPACITY) {
          repost();
        }
      }
      repost();
    } catch (IOException e) {
      queue.destroy();
      throw e;
    }
  }

  @Override
  public int maxLinks() {
    return credits.maxLinks();
  }

  @Override
  public int comfortableLinks() {
    return Math.max(1, (depth - Math.min(depth / 2, AMPLE_SPARE)) / CreditPool.FLOOR);
  }

  @Override
  public CreditPool creditsForNewLink() {
    return credits;
  }

  @Override
  public Verbs.QueuePair createQueuePair(int slot, Verbs.Id id, Verbs.CompletionQueue completions)
      throws IOException {
    return id.createQueuePair(domain, completions, queue, SendRing.DEPTH, 0);
  }

  @Override
  public void onFailed(int slot) {}

  @Override
  public boolean isFlushed(int slot) {
    return false;
  }

  @Override
  public long onCompleted(long address, boolean succeeded) {
    long number = poster.numberOf(address);
    newestCompleted = Math.max(newestCompleted, number);
    poster.add(address);
    return number;
  }

  @Override
  public void repost() throws IOException {
    poster.post(target);
  }

  @Override
  public boolean isContended() {
    return credits.isContended();
  }

  @Override
  public void review(boolean caughtUp) throws IOException {
    if (caughtUp) {
      int lost = poster.countPostedBefore(newestAtLastCount);
      newestAtLastCount = newestCompleted;
      if (lost > depth / 2) {
        throw new IOException("the device has lost most of the shared receive buffers");
      }
      credits.setBuffers(depth - lost);
    }
    if (credits.isContended()) {
      credits.review();
    }
  }

  @Override
  public void destroy() {
    queue.destroy();
  }
}
