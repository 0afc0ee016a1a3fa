package org.cuttle;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.cuttle.budget.SendShare;
import org.cuttle.buffer.Allocator;
import org.cuttle.buffer.Block;
import org.cuttle.session.Parcel;
import org.cuttle.worker.Intake;
import org.cuttle.worker.Ring;
import org.jspecify.annotations.Nullable;

/**
 * The way from other threads to one worker, for messages and tasks. Each thread's order is kept.
 * Any thread may add to it.
 *
 * <p>Everything goes through a ring, with no lock and no garbage, as long as that has room. One
 * busy sender can fill the ring, so there is a queue behind it for those whose callers vouch that
 * they have little on its way. While that queue is in use the ring takes nothing, or later entries
 * would pass it.
 */
final class Handoffs implements Intake {
  static final int RING_SLOTS = 4096;

  /** An entry of the queue, which runs after the ring's entries before this position. */
  private record Overflow(Handoff slot, long after) {}

  private final Supplier<Handoff> newSlot = Handoff.slots();
  private final Ring<Handoff> ring = new Ring<>(RING_SLOTS, newSlot);
  private final Queue<Overflow> overflow = new ConcurrentLinkedQueue<>();

  /** Counts an entry from before it is added until after it has run. */
  private final AtomicInteger overflowCount = new AtomicInteger();

  private final Allocator pool;
  private final Runnable wake;

  Handoffs(Allocator pool, Runnable wake) {
    this.pool = pool;
    this.wake = wake;
  }

  boolean isOverflowing() {
    return overflowCount.get() > 0;
  }

  /**
   * Copies or shares a message. Returns false if the ring has no room, unless it is to {@code
   * overflow}.
   *
   * @param share what large data counts against on its way, if anything
   */
  boolean offer(
      Handoff.Taker taker, Parcel message, int epoch, @Nullable SendShare share, boolean overflow) {
    boolean fitsFront = Handoff.fitsFront(message);
    boolean fitsData = Handoff.fitsData(message);
    if (!overflow && (isOverflowing() || (!(fitsFront && fitsData) && ring.isFull()))) {
      return false;
    }
    Block front = null;
    Block data = null;
    try {
      // Long copies come before the claim: the worker cannot pass a slot that is being filled.
      front = fitsFront ? null : message.front.shareOrCopy(pool);
      data = fitsData ? null : message.data.shareOrCopy(pool);
      long position = overflow ? Ring.FULL : ring.claim();
      if (position == Ring.FULL && !overflow) {
        return false;
      }
      try {
        Handoff slot = overflow ? newSlot.get() : ring.slot(position);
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
        wake.run();
      }
      return true;
    } finally {
      Handoff.release(front, data);
    }
  }

  /** Adds a task. The caller bounds how many there are. */
  void add(Runnable task) {
    long position = isOverflowing() ? Ring.FULL : ring.claim();
    if (position == Ring.FULL) {
      Handoff slot = newSlot.get();
      slot.setTask(task);
      addOverflow(slot);
    } else {
      try {
        ring.slot(position).setTask(task);
      } finally {
        ring.publish(position);
      }
    }
    wake.run();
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
