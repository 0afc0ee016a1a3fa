package org.cuttle.internal.buffer;

import java.util.concurrent.atomic.AtomicIntegerFieldUpdater;

/** A count of references that never rises again from zero. Any thread may call it. */
public final class RefCount {
  private static final AtomicIntegerFieldUpdater<RefCount> COUNT =
      AtomicIntegerFieldUpdater.newUpdater(RefCount.class, "count");

  private volatile int count;

  public RefCount(int count) {
    COUNT.lazySet(this, count); // No other thread has it yet, so it needs no fence.
  }

  /** Adds a reference. Returns false if the last one has been released. */
  public boolean tryRetain() {
    return COUNT.getAndUpdate(this, seen -> seen == 0 ? 0 : seen + 1) > 0;
  }

  /** Drops a reference, and returns whether it was the last. */
  public boolean release() {
    int left = COUNT.decrementAndGet(this);
    if (left < 0) {
      throw new IllegalStateException("A buffer was released twice");
    }
    return left == 0;
  }

  /** Gives a recycled object its first reference. */
  void revive() {
    assert count == 0 : "it is still in use";
    COUNT.lazySet(this, 1);
  }
}
