package org.cuttle.internal.runtime;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.internal.budget.SendShare;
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
 * <p>Entries go through a ring, with no lock and no garbage. One busy sender can fill that ring, so
 * a linked <i>overflow</i> queue stands behind it. That queue has no limit of its own: each caller
 * bounds what it puts there. While it is in use the ring takes nothing, or later entries would
 * overtake it.
 */
public final class HandoffQueue implements TaskQueue {
  public static final int RING_SLOTS = 4096;

  /** An overflow entry. It runs once the ring's head has reached {@code after}. */
  private record Overflow(Handoff slot, long after) {}

  private final MessageDescriptor arrived = new MessageDescriptor();
  private final Ring<Handoff> ring = new Ring<>(RING_SLOTS, () -> new Handoff(arrived));
  private final Queue<Overflow> overflow = new ConcurrentLinkedQueue<>();

  /** Counts an entry from before it is added until after it has run. */
  private final AtomicInteger overflowCount = new AtomicInteger();

  private final Allocator pool;
  private final Sleep sleep;

  public HandoffQueue(Allocator pool, Sleep sleep) {
    this.pool = pool;
    this.sleep = sleep;
  }

  public boolean isOverflowing() {
    return overflowCount.get() > 0;
  }

  /**
   * Copies or shares a message. Returns false if the ring has no room, unless it is to {@code
   * overflow}.
   *
   * @param share the part of the memory limit that large data counts against, if any
   */
  public boolean offer(
      Handoff.Taker taker,
      MessageDescriptor message,
      int epoch,
      @Nullable SendShare share,
      boolean overflow) {
    boolean fitsFront = Handoff.fitsFront(message);
    boolean fitsData = Handoff.fitsData(message);
    if (!overflow && (isOverflowing() || (!(fitsFront && fitsData) && ring.isFull()))) {
      return false;
    }
    Block front = null;
    Block data = null;
    try {
      // Copy before claiming a slot, since the worker cannot get past one that is being filled.

      front = fitsFront ? null : message.front.shareOrCopy(pool);
      data = fitsData ? null : message.data.shareOrCopy(pool);
      long position = overflow ? Ring.FULL : ring.claim();
      if (position == Ring.FULL && !overflow) {
        return false;
      }
      try {
        Handoff slot = overflow ? new Handoff(arrived) : ring.slot(position);
        slot.fill(taker, message, epoch, share, front, data);
        front = null;
        data = null;
        if (overflow) {
          addOverflow(slot);
        }
      } finally {
        if (!overflow) {
          ring.publish(position);
        }
        sleep.wake();
      }
      return true;
    } finally {
      Handoff.release(front);
      Handoff.release(data);
    }
  }

  /** Adds a task. The caller bounds how many there are. */
  void add(Runnable task) {
    long position = isOverflowing() ? Ring.FULL : ring.claim();
    if (position == Ring.FULL) {
      Handoff slot = new Handoff(arrived);
      slot.setTask(task);
      addOverflow(slot);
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
    for (Overflow next;
        count < 2 * budget && (next = overflow.peek()) != null && ring.head() >= next.after();
        count++) {
      overflow.remove();
      try {
        next.slot().run();
      } finally {
        overflowCount.decrementAndGet();
      }
    }
    return count;
  }

  @Override
  public int size() {
    return ring.size() + overflowCount.get();
  }

  private void addOverflow(Handoff slot) {
    overflowCount.incrementAndGet();
    boolean added = false;
    try {
      added = overflow.add(new Overflow(slot, ring.tail()));
    } finally {
      if (!added) {
        overflowCount.decrementAndGet();
      }
    }
  }
}
