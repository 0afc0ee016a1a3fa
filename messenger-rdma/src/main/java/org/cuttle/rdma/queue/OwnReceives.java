package org.cuttle.rdma.queue;

import java.io.IOException;
import org.cuttle.rdma.credit.CreditPool;
import org.cuttle.rdma.region.DeviceRegistration;
import org.cuttle.rdma.region.Slab;
import org.cuttle.rdma.verbs.Verbs;
import org.jspecify.annotations.Nullable;

/**
 * Gives each link a receive queue of its own, on a device that has no shared receive queues. Each
 * link occupies a numbered slot in its group, and a slot always has the same buffers. Only its
 * worker may use it.
 */
public final class OwnReceives implements Receives {
  private static final int DEPTH = DeviceRegistration.OWN_BUFFERS;

  private final Verbs.Domain domain;
  private final Slab slab;
  private final ReceivePoster poster;
  private final int[] slotByPosition;
  private final int[] outstanding;

  /** Null unless the slot's queue pair works. */
  private final ReceivePoster.@Nullable Target[] targets;

  /** Whose buffers the poster has gathered. */
  private int gatheredFor;

  public OwnReceives(Verbs.Domain domain, Slab slab, WorkTrace trace) {
    this.domain = domain;
    this.slab = slab;
    this.poster = new ReceivePoster(slab, trace);
    this.slotByPosition = new int[slab.positions()];
    this.outstanding = new int[slab.buffers() / DEPTH];
    this.targets = new ReceivePoster.Target[outstanding.length];
    for (int i = 0; i < outstanding.length * DEPTH; i++) {
      slotByPosition[slab.positionOf(slab.address(i))] = i / DEPTH;
    }
  }

  @Override
  public int maxLinks() {
    return targets.length;
  }

  @Override
  public int comfortableLinks() {
    return maxLinks();
  }

  @Override
  public CreditPool creditsForNewLink() {
    return CreditPool.forOneLink(DEPTH);
  }

  @Override
  public Verbs.QueuePair createQueuePair(int slot, Verbs.Id id, Verbs.CompletionQueue completions)
      throws IOException {
    Verbs.QueuePair queuePair =
        id.createQueuePair(domain, completions, null, SendRing.DEPTH, DEPTH);
    targets[slot] = queuePair::postReceives;
    outstanding[slot] = 0;
    gatheredFor = slot;
    for (int i = 0; i < DEPTH; i++) {
      poster.add(slab.address(slot * DEPTH + i));
    }
    try {
      repost();
    } catch (IOException e) {
      targets[slot] = null;
      queuePair.moveToError();
      queuePair.destroy();
      throw e;
    }
    return queuePair;
  }

  @Override
  public void onFailed(int slot) {
    targets[slot] = null;
  }

  @Override
  public boolean isFlushed(int slot) {
    return outstanding[slot] <= 0;
  }

  @Override
  public long onCompleted(long address, boolean succeeded) throws IOException {
    int slot = slotByPosition[slab.positionOf(address)];
    if (slot != gatheredFor) {
      repost();
      gatheredFor = slot;
    }
    long number = poster.numberOf(address);
    outstanding[slot]--;
    if (succeeded) {
      poster.add(address);
    }
    return number;
  }

  @Override
  public void repost() throws IOException {
    ReceivePoster.Target target = poster.gathered() == 0 ? null : targets[gatheredFor];
    if (target == null) {
      poster.discard();
    } else {
      outstanding[gatheredFor] += poster.gathered();
      poster.post(target);
    }
  }

  @Override
  public boolean isContended() {
    return false;
  }

  @Override
  public void review(boolean caughtUp) {}

  @Override
  public void destroy() {}
}
