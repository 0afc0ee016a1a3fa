package org.cuttle.internal.worker;

import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A bounded queue of reusable slots, from any threads to one worker. A producer claims a slot,
 * fills it, and must then publish it.
 */
public final class Ring<T extends Runnable> implements TaskQueue {
  public static final long FULL = -1;

  private final Supplier<T> factory;
  private final AtomicReferenceArray<@Nullable T> slots;
  private final int mask;

  /** For each slot: the position that may claim it, or that plus one once it is published. */
  private final AtomicLongArray turns;

  /** The producers' and the consumer's position, each on a cache line of its own. */
  private final AtomicLongArray positions = new AtomicLongArray(32);

  private static final int TAIL = 8;
  private static final int HEAD = 24;

  /** Makes a ring whose capacity is a power of two. Slots are made when they are first used. */
  public Ring(int capacity, Supplier<T> factory) {
    assert Integer.bitCount(capacity) == 1;
    this.factory = factory;
    this.slots = new AtomicReferenceArray<>(capacity);
    this.turns = new AtomicLongArray(capacity);
    this.mask = capacity - 1;
    for (int i = 0; i < capacity; i++) {
      turns.setPlain(i, i);
    }
  }

  /** Returns the position claimed, or {@link #FULL}. It is a full fence. */
  public long claim() {
    while (true) {
      long position = positions.get(TAIL);
      long turn = turns.getAcquire((int) position & mask);
      if (turn < position) {
        return FULL;
      }
      if (turn == position && positions.compareAndSet(TAIL, position, position + 1)) {
        return position;
      }
    }
  }

  public T slot(long position) {
    T slot = slots.getPlain((int) position & mask);
    if (slot == null) {
      slot = factory.get();
      slots.setPlain((int) position & mask, slot);
    }
    return slot;
  }

  public void publish(long position) {
    assert turns.getAcquire((int) position & mask) == position : "not claimed, or published twice";
    turns.setRelease((int) position & mask, position + 1);
  }

  public boolean isFull() {
    long position = positions.get(TAIL);
    return turns.getAcquire((int) position & mask) < position;
  }

  /** Returns the position after the last that was claimed. */
  public long tail() {
    return positions.get(TAIL);
  }

  /** Returns the position after the last that has run. Only the worker may call it. */
  public long head() {
    return positions.getPlain(HEAD);
  }

  @Override
  public int size() {
    return (int) (positions.get(TAIL) - positions.getPlain(HEAD));
  }

  @Override
  public int drain(int budget) {
    int count = 0;
    for (; count < budget; count++) {
      long position = positions.getPlain(HEAD);
      if (turns.getAcquire((int) position & mask) != position + 1) {
        break;
      }
      assert position < tail();
      positions.setPlain(HEAD, position + 1);
      try {
        slot(position).run();
      } finally {
        turns.setRelease((int) position & mask, position + mask + 1);
      }
    }
    return count;
  }
}
