package org.cuttle.internal.budget;

import java.util.ArrayDeque;
import java.util.concurrent.atomic.AtomicLong;

/**
 * A limit in bytes and in messages that several workers share. Those who must wait are served in
 * order. An empty budget admits anything, so that no message is too large ever to pass.
 */
public final class Budget {
  /** One party's place in the queue, reused from wait to wait. One thread at a time uses it. */
  public static final class Claim {
    private final Runnable wake;
    private long bytes;
    private boolean waiting;
    private volatile boolean granted;

    /** Makes a claim whose {@code wake} is called, on any thread, when its turn has come. */
    public Claim(Runnable wake) {
      this.wake = wake;
    }

    public boolean isWaiting() {
      return waiting;
    }
  }

  public static final long MAX_BYTES = (1L << 39) - 1;
  public static final int MAX_MESSAGES = (1 << 23) - 1;

  private static final long ONE_MESSAGE = 1L << 40;

  private final long maxBytes;
  private final int maxMessages;

  /** Messages above bytes. */
  private final AtomicLong used = new AtomicLong();

  private final ArrayDeque<Claim> queue = new ArrayDeque<>();
  private volatile boolean contended;

  public Budget(long maxBytes, int maxMessages) {
    this.maxBytes = Math.min(maxBytes, MAX_BYTES);
    this.maxMessages = Math.min(maxMessages, MAX_MESSAGES);
  }

  /** Takes room for one message, or queues the claim. Once woken, call it again in the same way. */
  public boolean acquire(long bytes, Claim claim) {
    if (!claim.waiting) {
      if (tryAcquire(bytes)) {
        return true;
      }
      claim.bytes = bytes;
      claim.waiting = true;
      claim.granted = false;
      enqueue(claim);
    }
    claim.waiting = !claim.granted;
    return !claim.waiting;
  }

  /** Takes room for one message, if that is there and nobody is waiting for it. */
  public boolean tryAcquire(long bytes) {
    return !contended && take(bytes);
  }

  /** Returns whether that much is free just now. */
  public boolean hasRoomFor(long bytes) {
    return !contended && usedBytes() + bytes <= maxBytes;
  }

  /** Gives back the room of one message. Any thread may call it. */
  public void release(long bytes) {
    used.addAndGet(-(ONE_MESSAGE + bytes));
    if (contended) {
      grant();
    }
  }

  /** Leaves the queue, and gives back whatever was granted meanwhile. */
  public synchronized void cancel(Claim claim) {
    if (claim.waiting) {
      claim.waiting = false;
      if (!queue.remove(claim)) {
        release(claim.bytes);
      }
      grant();
    }
  }

  /** Returns whether anyone is waiting. */
  public boolean isContended() {
    return contended;
  }

  public long usedBytes() {
    return used.get() & (ONE_MESSAGE - 1);
  }

  private synchronized void enqueue(Claim claim) {
    queue.add(claim);
    contended = true;
    grant();
  }

  private synchronized void grant() {
    while (!queue.isEmpty() && take(queue.element().bytes)) {
      Claim claim = queue.remove();
      claim.granted = true;
      claim.wake.run();
    }
    contended = !queue.isEmpty();
  }

  private boolean take(long bytes) {
    while (true) {
      long seen = used.get();
      boolean full =
          (seen & (ONE_MESSAGE - 1)) + bytes > maxBytes || seen / ONE_MESSAGE >= maxMessages;
      if (full && seen != 0) {
        return false;
      }
      if (used.compareAndSet(seen, seen + ONE_MESSAGE + bytes)) {
        return true;
      }
    }
  }
}
