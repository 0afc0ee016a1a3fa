package org.cuttle.internal.budget;

import java.util.LinkedHashSet;
import java.util.concurrent.atomic.AtomicLong;
import org.cuttle.internal.buffer.Block;

/**
 * The part of a {@link MemoryLimit} for replies, or for other messages, that are queued to leave.
 * It counts the pool's blocks, each once however many queues it is in. Any thread may call it.
 */
public final class SendShare {
  private final long limitBytes;

  /** Waiters go on only while more than this is free. */
  private final long keptBytes;

  private final boolean forReplies;
  private final Runnable onShortage;
  private final AtomicLong used = new AtomicLong();
  private final LinkedHashSet<Runnable> waiting = new LinkedHashSet<>();
  private volatile int waiterCount;

  private SendShare(long limitBytes, long keptBytes, boolean forReplies, Runnable onShortage) {
    this.limitBytes = limitBytes;
    this.keptBytes = keptBytes;
    this.forReplies = forReplies;
    this.onShortage = onShortage;
  }

  /** Only connections with no link ever wait for this one, and they get no more than half. */
  static SendShare forMessages(long limitBytes) {
    return new SendShare(limitBytes, limitBytes / 2, false, () -> {});
  }

  static SendShare forReplies(long limitBytes, Runnable onShortage) {
    return new SendShare(limitBytes, 0, true, onShortage);
  }

  /** A queue has taken a reference to the block. */
  public void onQueued(Block block) {
    if (block.isPooled() && block.countQueued(forReplies, 1) == 1) {
      used.addAndGet(block.capacity());
    }
  }

  /** Undoes {@link #onQueued}, before that reference is released. */
  public void onDequeued(Block block) {
    if (block.isPooled() && block.countQueued(forReplies, -1) == 0) {
      used.addAndGet(-block.capacity());
      wakeNext();
    }
  }

  public long usedBytes() {
    return used.get();
  }

  /** Returns how much is free, which is negative after a message that was larger than that. */
  public long room() {
    return limitBytes - used.get();
  }

  /** Returns how much of the room is open to those who can be made to wait for it. */
  public long roomForWaiters() {
    return room() - keptBytes;
  }

  public int waiterCount() {
    return waiterCount;
  }

  public synchronized boolean isWaiting(Runnable wake) {
    return waiting.contains(wake);
  }

  /**
   * Runs {@code wake} when its turn has come. Whoever is woken must later call {@link #wakeNext}.
   */
  public void await(Runnable wake) {
    synchronized (this) {
      waiting.add(wake);
      waiterCount = waiting.size();
    }
    onShortage.run();
    wakeNext();
  }

  public synchronized void leave(Runnable wake) {
    waiting.remove(wake);
    waiterCount = waiting.size();
  }

  /** Wakes the one that has waited longest, if there is room. */
  public void wakeNext() {
    if (waiterCount > 0 && roomForWaiters() > 0) {
      synchronized (this) {
        if (!waiting.isEmpty()) {
          waiting.removeFirst().run();
          waiterCount = waiting.size();
        }
      }
    }
  }
}
