package org.cuttle.internal.session;

import java.util.concurrent.atomic.AtomicLongFieldUpdater;

/**
 * Counts the bytes in one circuit's send queue, and those that other threads have sent and the
 * worker has yet to put there. Only the worker may call it, except where a method says otherwise.
 */
@SuppressWarnings("UnusedVariable") // The padding gives each count a cache line of its own.
public final class QueuedBytes {
  private static final AtomicLongFieldUpdater<QueuedBytes> HANDED_OVER =
      AtomicLongFieldUpdater.newUpdater(QueuedBytes.class, "handedOver");

  /** The bytes that other threads have ever handed over to the worker. */
  private volatile long handedOver;

  private long pad1, pad2, pad3, pad4, pad5, pad6, pad7;

  /** How many of the bytes in {@link #handedOver} the worker has taken over. */
  private long takenOver;

  private long pad8, pad9, pad10, pad11, pad12, pad13, pad14;

  /**
   * The bytes that the worker has queued itself, less all the bytes that have left the queue,
   * whichever thread sent them. It can be negative.
   */
  private long balance;

  /**
   * Returns the bytes that are queued or on their way to the worker. Any thread may call it, but
   * other threads may not see the worker's latest changes.
   */
  public long sum() {
    return handedOver + balance;
  }

  /**
   * Counts bytes that a sender is about to hand over, or takes them back. Any thread may call it,
   * and it is a full fence.
   */
  public void addHandedOver(long bytes) {
    HANDED_OVER.getAndAdd(this, bytes);
  }

  /** Returns whether no message is on its way to the worker. */
  public boolean hasAllArrived() {
    return handedOver == takenOver;
  }

  public void onTakenOver(long bytes) {
    takenOver += bytes;
  }

  /** Counts bytes that the worker has queued itself, or if negative, bytes that have left. */
  public void add(long bytes) {
    balance += bytes;
  }
}
