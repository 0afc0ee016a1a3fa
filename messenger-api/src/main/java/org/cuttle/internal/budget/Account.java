package org.cuttle.internal.budget;

import java.util.concurrent.atomic.AtomicLong;

/**
 * One receiving stream's memory. A grant from its {@link Share} pays for the messages that are
 * held, and backs the credit that the peer has been given for more. Only its worker may call it,
 * except where a method says otherwise.
 */
public final class Account {
  /** A surplus below this is not worth a visit to the limit's lock. */
  private static final int SLACK_BYTES = 64 * 1024;

  final Share share;
  final Runnable wake;

  // The limit's lock guards these two.
  long granted;
  long needed;

  /** What the stream has without any grant, so that small messages flow whatever others hold. */
  private final long baseBytes;

  private final AtomicLong held = new AtomicLong();

  /** The grant as the worker last saw it. */
  private long grant;

  private boolean waiting;
  private volatile boolean closed;

  /** Makes one whose {@code wake} runs, on any thread, when a grant that it waited for has come. */
  public Account(Share share, int baseCredit, Runnable wake) {
    this.share = share;
    this.baseBytes = costOf(baseCredit);
    this.wake = wake;
  }

  public boolean isFor(Share share) {
    return this.share == share;
  }

  public Budget bulk() {
    return share.bulk;
  }

  /** Adds to what is held, or takes from it, and returns the sum. Any thread may call it. */
  public long charge(long bytes) {
    long sum = held.addAndGet(bytes);
    assert sum >= 0;
    if (closed) {
      close();
    }
    return sum;
  }

  /**
   * Returns whether any stream lacks memory that this one might give back. Any thread may call it.
   */
  public boolean isMemoryShort() {
    return share.isShort || share.overdrawn || share.limit.isStarving();
  }

  /** Any thread may call it. */
  public long heldBytes() {
    return held.get();
  }

  /** Any thread may call it. */
  public boolean isShareOverdrawn() {
    return share.overdrawn;
  }

  public long grantedBytes() {
    return grant;
  }

  public boolean isWaiting() {
    return waiting;
  }

  /** Returns how many bytes of credit its memory can back. */
  public long credit() {
    return (baseBytes + grant - held.get()) * 4 / 5;
  }

  /**
   * Fits the grant to the stream. Each amount is in bytes of credit.
   *
   * @param promised what the peer may send already
   * @param needed what it must have in order to go on, which is waited for if need be
   * @param useful what it would have if memory were plentiful
   */
  public void fund(long promised, long needed, long useful) {
    long beyondBase = held.get() - baseBytes;
    long least = Math.max(0, beyondBase + costOf(promised));
    long need = Math.max(least, beyondBase + costOf(needed));
    long most = Math.max(need, beyondBase + costOf(useful));
    if (!closed && (waiting || !isCloseEnough(need, most))) {
      grant = share.limit.adjust(this, least, need, most);
      waiting = grant < need;
    }
  }

  /** Says that a busy stream has less than it could use, which has idle ones give theirs back. */
  public void reportShortage() {
    share.isShort = true;
    share.limit.reportShortage();
  }

  /** Keeps only what is held, and gives that back as it is let go. Any thread may call it again. */
  public void close() {
    closed = true;
    synchronized (share.limit) {
      long least = Math.max(0, held.get() - baseBytes);
      share.limit.adjust(this, least, least, least);
    }
  }

  /** Returns whether it holds no messages, beyond those that need no grant. */
  boolean isEmpty() {
    return held.get() <= baseBytes;
  }

  /**
   * While memory is plentiful the grant need not be exact, so a steady stream seldom takes the
   * limit's lock.
   */
  private boolean isCloseEnough(long need, long most) {
    if (share.isShort || share.limit.isStarving()) {
      return need == 0 && grant == 0;
    }
    return grant >= Math.max(need, most - most / 4)
        && grant <= most + most / 4 + Math.min(most, SLACK_BYTES);
  }

  /** The extra quarter is for rounding up to a block's size, and for bookkeeping. */
  private static long costOf(long credit) {
    return Math.ceilDiv(credit * 5, 4);
  }
}
