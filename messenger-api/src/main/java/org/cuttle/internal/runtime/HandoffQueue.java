package org.cuttle.internal.runtime;

import org.cuttle.internal.budget.QueueAccount;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.worker.Ring;
import org.cuttle.internal.worker.Sleep;
import org.cuttle.internal.worker.TaskQueue;
import org.jspecify.annotations.Nullable;

/**
 * The way from other threads to one worker, for messages and tasks. Each thread's order is kept.
 * Any thread may add to it.
 *
 * <p>Entries go through a ring, with no lock and no garbage. A burst can fill that ring, so an
 * {@link Overflow} stands behind it, and nothing is ever refused here: a message counts against the
 * memory limit, and whoever adds tasks bounds them. While the overflow is in use the ring takes
 * nothing, or later entries would overtake it.
 */
public final class HandoffQueue implements TaskQueue {
  public static final int RING_SLOTS = 4096;

  /** What a message takes in the overflow, beside its bytes. */
  public static final int OVERFLOW_BYTES = Handoff.PACKED_BYTES;

  private final MessageDescriptor arrived = new MessageDescriptor();
  private final Ring<Handoff> ring = new Ring<>(RING_SLOTS, () -> new Handoff(arrived));
  private final Overflow overflow = new Overflow(arrived);
  private final Allocator pool;
  private final Sleep sleep;

  public HandoffQueue(Allocator pool, Sleep sleep) {
    this.pool = pool;
    this.sleep = sleep;
  }

  public boolean isOverflowing() {
    return overflow.size() > 0;
  }

  /**
   * Copies or shares a message. If that throws, nothing is added.
   *
   * @param heldBytes what the caller has counted against {@code account} for it. The worker takes
   *     that off again
   */
  public void add(
      Handoff.Taker taker,
      MessageDescriptor message,
      int epoch,
      @Nullable QueueAccount account,
      int heldBytes) {
    Block front = null;
    Block data = null;
    try {
      // Copy before claiming a slot, since the worker cannot get past one that is being filled.
      front = Handoff.fitsFront(message) ? null : message.front.shareOrCopy(pool);
      data = Handoff.fitsData(message) ? null : message.data.shareOrCopy(pool);
      long position = claim();
      if (position == Ring.FULL) {
        synchronized (overflow) {
          overflow.claim().fill(taker, message, epoch, account, heldBytes, front, data);
          overflow.add(ring);
        }
      } else {
        try {
          ring.slot(position).fill(taker, message, epoch, account, heldBytes, front, data);
        } finally {
          ring.publish(position);
        }
      }
      front = null;
      data = null;
    } finally {
      Handoff.release(front);
      Handoff.release(data);
      sleep.wake();
    }
  }

  /** Adds a task. The caller bounds how many there are. */
  void add(Runnable task) {
    long position = claim();
    if (position == Ring.FULL) {
      synchronized (overflow) {
        overflow.claim().setTask(task);
        overflow.add(ring);
      }
    } else {
      try {
        ring.slot(position).setTask(task);
      } finally {
        ring.publish(position);
      }
    }
    sleep.wake();
  }

  @Override
  public int drain(int budget) {
    int count = ring.drain(budget);
    return isOverflowing() ? count + overflow.drain(ring, budget - count) : count;
  }

  @Override
  public int size() {
    return ring.size() + overflow.size();
  }

  private long claim() {
    return isOverflowing() ? Ring.FULL : ring.claim();
  }
}
