package org.cuttle.internal.budget;

import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.BlockList;
import org.jspecify.annotations.Nullable;

/**
 * Counts the memory of one send queue, through an {@link Account}. Before it queues a message, a
 * sender asks this object whether there is room for the message's estimated size. The queue then
 * charges this object for the blocks that the message really takes. Any thread may call it.
 */
public final class QueueAccount {
  private static final int SLACK_BYTES = Account.SLACK_BYTES;

  /** A sender that has not come back after this many sweeps has given up. */
  private static final int PATIENCE_SWEEPS = 4;

  private final Account account;
  private final int baseBytes;

  /**
   * The room that a sender was refused. The account asks the ledger for that room, and once it is
   * granted keeps it until the sender tries again.
   */
  private volatile long wantedBytes;

  private int idleSweeps;

  /** Makes an account that runs {@code wake}, on any thread, when it is worth asking again. */
  public QueueAccount(Holding holding, int baseBytes, Runnable wake) {
    this.account = new Account(holding, baseBytes, wake);
    this.baseBytes = baseBytes;
  }

  /** See {@link Account#allowOverdraft}. */
  public void allowOverdraft() {
    account.allowOverdraft();
  }

  /**
   * Returns how many bytes data in a block counts for against the limit. Memory that is not the
   * pool's, such as the application's own, counts for nothing.
   */
  public static int costOf(Block block, int length) {
    BlockList list = block.list();
    if (list != null) {
      return list.memoryBytes(length);
    }
    // A small part of a large block counts only for about its own length, since it is the
    // application that keeps the rest.
    return block.isPooled() ? Math.min(block.capacity(), Allocator.mostFor(length)) : 0;
  }

  /**
   * Returns whether there is room. If not, the account joins the ledger's waiters, and {@code wake}
   * runs when the room is granted. The caller never blocks.
   */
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
   * Returns whether a message of any size may be queued. If not, the account joins the ledger's
   * waiters, asking for the room of a message of {@link #usualBytes}.
   */
  public boolean admitsAny() {
    // Many queues may each have been granted less than their message will take. Once one of them
    // has passed the limit, the others must wait again, so they ask for more than they have.
    // That does not hold for a queue whose own overdraft has passed the limit. If it waited again,
    // it would wait for itself.
    long overdraft = account.mayOverdraw ? Math.max(0, account.room()) : 0;
    long usual = account.limit.roomForOne() + overdraft < 0 ? account.room() + 1 : 0;
    int bytes = (int) Math.max(Math.max(usual, usualBytes()), baseBytes + 1L);
    return account.limit.isOpenTo(account, bytes) || account.room() >= bytes || ask(bytes);
  }

  /**
   * Returns the size of the last large message that was queued in this account's tier, or 0 if the
   * tier holds too little for that message to be queued still.
   */
  public int usualBytes() {
    Tier tier = account.holding.tier;
    int last = tier.usualBytes;
    return last <= tier.granted + baseBytes ? last : 0;
  }

  /** Counts memory that the queue has taken, whether or not there is room. */
  public void hold(int bytes) {
    account.charge(bytes);
    if (bytes > baseBytes) {
      onAdmitted(bytes);
      if (account.holding.tier.usualBytes != bytes) {
        account.holding.tier.usualBytes = bytes;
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

  /**
   * Converts room that {@link #tryHold} took into a hold on the block that has the data. Returns
   * how much of that room is left over. The caller must later give the leftover to {@link
   * #release}, and the block to {@link #releaseData}.
   */
  public int convert(int heldBytes, Block block, int length) {
    int converted = Math.min(heldBytes, block.capacity());
    synchronized (account.limit) {
      account.charge(-converted);
      holdData(block, length);
    }
    return heldBytes - converted;
  }

  /**
   * As {@link #release}, but the account keeps its grant, because the queue is about to take that
   * room again.
   */
  public void keepFor(int bytes) {
    account.charge(-bytes);
  }

  /**
   * Returns whether data takes no more memory by being queued, because its block is counted
   * already.
   */
  public static boolean isCounted(Block block, int length) {
    return Account.fills(block, length) && block.countHolders(0) > 0;
  }

  /**
   * Returns whether data may be queued with no grant, because its block is counted already and the
   * peer is keeping up. See {@link MemoryLimit#mayPassOn}.
   */
  public boolean mayPassOn(@Nullable Block block, int length) {
    return block != null && isCounted(block, length) && account.limit.mayPassOn(account);
  }

  /** Counts a block that many messages may share. It counts once, while any of them holds it. */
  public void holdFrames(Block block) {
    if (block.isPooled() && block.countHolders(1) == 1) {
      hold(block.capacity());
    }
  }

  public void releaseFrames(Block block) {
    if (block.isPooled() && block.countHolders(-1) == 0) {
      release(block.capacity());
    }
  }

  /** Returns whether that many bytes are sure to be admitted, with no visit to the ledger. */
  public boolean hasRoomFor(int bytes) {
    return account.room() >= bytes;
  }

  /** As {@link #hold}, for data in a block. */
  public void holdData(Block block, int length) {
    if (Account.fills(block, length)) {
      synchronized (account.limit) {
        account.onKept(block);
        hold(block.capacity());
      }
    } else if (block.isPooled() || block.list() != null) {
      hold(costOf(block, length));
    }
  }

  public void releaseData(Block block, int length) {
    if (Account.fills(block, length)) {
      synchronized (account.limit) {
        account.onDropped(block);
        release(block.capacity());
      }
    } else if (block.isPooled() || block.list() != null) {
      release(costOf(block, length));
    }
  }

  public boolean isWaiting() {
    return account.isWaiting();
  }

  public long grantedBytes() {
    return account.grantedBytes();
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

  public void moveTo(Holding holding) {
    account.moveTo(holding);
  }

  public void close() {
    account.close();
  }

  /**
   * Asks the ledger for room, and returns whether it was granted. A smaller message does not take
   * the turn of a larger one that is waiting.
   */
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
