package org.cuttle.internal.budget;

import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.buffer.Block;

/**
 * The memory of one send queue. A sender asks before it queues a message, and the queue then counts
 * the blocks that it really takes. Any thread may call it.
 */
public final class QueueAccount {
  private static final int SLACK_BYTES = Account.SLACK_BYTES;

  /** A sender that has not come back after this many sweeps has given up. */
  private static final int PATIENCE_SWEEPS = 4;

  private final Account account;
  private final int baseBytes;

  /**
   * The room that a sender was refused. It is asked for, and then kept until that sender is back.
   */
  private volatile long wantedBytes;

  private int idleSweeps;

  /** Makes one that runs {@code wake}, on any thread, when it is worth asking again. */
  public QueueAccount(Share share, int baseBytes, Runnable wake) {
    this.account = new Account(share, baseBytes, wake);
    this.baseBytes = baseBytes;
  }

  /** Returns what data in a block counts for. Memory that the application supplied is free. */
  public static int costOf(Block block, int length) {
    // A small part of a large buffer counts by itself, since the rest is the application's affair.
    return block.isPooled() ? Math.min(block.capacity(), Allocator.mostFor(length)) : 0;
  }

  /** Returns whether there is room. If not, it waits for that room. */
  public boolean admits(int bytes) {
    return (account.room() >= bytes || ask(bytes)) && onAdmitted(bytes);
  }

  /** As {@link #admits}, and takes the room, so that no other thread can count on it too. */
  public boolean tryHold(int bytes) {
    if (account.tryCharge(bytes)) {
      return onAdmitted(bytes);
    }
    synchronized (account.limit) {
      if (!ask(bytes)) {
        return false;
      }
      account.charge(bytes);
      return onAdmitted(bytes);
    }
  }

  /**
   * Returns whether a message of any size may be queued. If not, it waits for a usual one's room.
   */
  public boolean admitsAny() {
    MemoryLimit limit = account.limit;
    if (limit.isOpenTo(account.share)) {
      return true;
    }
    long usual = Math.min(usualBytes(), limit.freeBytes() / 4);
    int bytes = (int) Math.max(usual, baseBytes + 1L);
    return account.room() >= bytes || ask(bytes);
  }

  /** Returns the size of the last large message that any queue of its kind has taken. */
  public int usualBytes() {
    return account.share.tier.usualBytes;
  }

  /** Counts memory that the queue has taken, whether or not there is room. */
  public void hold(int bytes) {
    account.charge(bytes);
    if (bytes > baseBytes) {
      onAdmitted(bytes);
      if (usualBytes() != bytes) {
        account.share.tier.usualBytes = bytes;
      }
    }
    if (account.room() < 0) {
      fit(true);
    }
  }

  public void release(long bytes) {
    account.charge(-bytes);
    if (account.isPressed() || account.isWaiting() || account.room() > 4 * slackBytes()) {
      fit(true);
    }
  }

  /** As {@link #release}, for room that the queue is about to take again. */
  public void keepFor(int bytes) {
    account.charge(-bytes);
  }

  /**
   * Says that a queue has taken a block's data, or with -1 that it has let it go. A large block
   * that is in several queues counts against each of their peers, but only once against the limit.
   */
  public void onShared(Block block, int length, int change) {
    if (length >= SLACK_BYTES && costOf(block, length) == block.capacity()) {
      int queues = block.countQueued(change);
      if (Math.max(queues, queues - change) > 1) {
        account.limit.addDuplicated((long) change * block.capacity());
      }
    }
  }

  public boolean isWaiting() {
    return account.isWaiting();
  }

  public long heldBytes() {
    return account.heldBytes();
  }

  /**
   * Gives back room that lies idle. Only the queue's worker may call it.
   *
   * @param hasSenders whether a sender is known to be waiting still
   */
  public void sweep(boolean hasSenders) {
    idleSweeps = wantedBytes == 0 || hasSenders ? 0 : idleSweeps + 1;
    if (idleSweeps == PATIENCE_SWEEPS) {
      idleSweeps = 0;
      wantedBytes = 0;
    }
    if (account.grantedBytes() > 0 || account.isWaiting()) {
      fit(false);
    }
  }

  public void moveTo(Share share) {
    account.moveTo(share);
  }

  public void close() {
    account.close();
  }

  /** A smaller message does not take the turn of a larger one that is waiting. */
  private boolean ask(int bytes) {
    synchronized (account.limit) {
      wantedBytes = account.isWaiting() ? Math.max(wantedBytes, bytes) : bytes;
      return account.fund(0, wantedBytes, wantedBytes + slackBytes(), true);
    }
  }

  private boolean onAdmitted(int bytes) {
    long wanted = wantedBytes;
    if (wanted != 0 && bytes >= wanted - wanted / 4 && !account.isWaiting()) {
      wantedBytes = 0;
      account.secured = false;
    }
    return true;
  }

  private void fit(boolean withSlack) {
    synchronized (account.limit) {
      boolean waited = account.isWaiting();
      long useful = wantedBytes + (withSlack ? slackBytes() : 0);
      if (account.fund(0, wantedBytes, useful, true) && waited) {
        account.wake.run();
      }
    }
  }

  private long slackBytes() {
    return Math.max(SLACK_BYTES, account.heldBytes() / 8);
  }
}
