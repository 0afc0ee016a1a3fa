package org.cuttle.internal.budget;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * The one bound on what peers can make a messenger hold. Any thread may call it.
 *
 * <p>Three quarters of it back receive windows and hold received messages. An eighth is for replies
 * that wait to leave, and an eighth for other messages that do. The parts do not lend to each
 * other: what one node has queued waits for another's windows, so two nodes whose queues could use
 * up their windows' memory would wait for ever.
 *
 * <p>The receiving part is divided among {@link Share}s, and a share among its streams' {@link
 * Account}s, by one rule: <b>nobody may grow to more than was free</b>. So one share gets about
 * half, the next half of the rest, and so on. That leaves room for the replica whose answer a
 * primary is waiting for, however many writes of clients the primary holds.
 */
public final class MemoryLimit {
  /** A message may be this fraction of the limit at most. */
  public static final int LEAST_MESSAGES = 4;

  /** Peers choose their own types. Any beyond this many share with each other. */
  private static final int MAX_GROUPS = 64;

  private static final String OTHER_GROUPS = "further types of peer";

  public final SendShare messages;
  public final SendShare replies;

  private final long limitBytes;

  /**
   * What may be granted for receiving. A sixteenth of the limit is left over, since a small message
   * can cost more to keep than its credit was backed with.
   */
  private final long receiveBytes;

  /** The part of that which ordinary messages never get, whatever their peers' types. */
  private final long reservedBytes;

  private final long bulkBytes;
  private final Runnable onShortage;
  private final Map<String, Shares> groups = new LinkedHashMap<>();
  private final List<Share> shares = new ArrayList<>();
  private long receiveUsed;

  /** The part of that which transports have, as receive buffers for their links. */
  private long transportUsed;

  /**
   * What streams' windows have grown by. They take memory only as messages fill them, so it is no
   * part of the above.
   */
  private long streamWindows;

  /**
   * Whether some share's first waiter needs more than that share has in all, so only others can
   * make room.
   */
  private volatile boolean starving;

  private volatile boolean shortageReported;

  /** The shares of one group of peers. */
  public record Shares(Share ordinary, Share urgent, Share replies) {}

  /**
   * Makes a limit.
   *
   * @param bulkBytes each share's budget for large messages
   * @param onShortage runs, on any thread, when idle and stalled peers should give memory back
   */
  public MemoryLimit(long limitBytes, long bulkBytes, Runnable onShortage) {
    this.limitBytes = limitBytes;
    this.receiveBytes = limitBytes / 16 * 11;
    this.reservedBytes = limitBytes / 8;
    this.bulkBytes = bulkBytes;
    this.onShortage = onShortage;
    this.messages = SendShare.forMessages(limitBytes / 8);
    this.replies = SendShare.forReplies(limitBytes / 8, onShortage);
  }

  /** Returns the shares of a group of peers, which {@code group} describes for people. */
  public synchronized Shares sharesOf(String group) {
    return groups.computeIfAbsent(
        groups.size() < MAX_GROUPS || groups.containsKey(group) ? group : OTHER_GROUPS,
        name ->
            new Shares(
                newShare("messages from " + name, reservedBytes),
                newShare("urgent messages from " + name, 0),
                newShare("replies from " + name, 0)));
  }

  public long limitBytes() {
    return limitBytes;
  }

  public synchronized long usedBytes() {
    return receiveUsed + messages.usedBytes() + replies.usedBytes();
  }

  /** Returns what backs windows and holds received messages. */
  public synchronized long receiveBytesInUse() {
    return receiveUsed;
  }

  public synchronized long bulkBytesInUse() {
    return shares.stream().mapToLong(each -> each.bulk.usedBytes()).sum();
  }

  /** Transports get an eighth of the limit at most, which leaves room for the largest message. */
  public synchronized boolean tryTakeForTransport(long bytes) {
    if (transportUsed + bytes > limitBytes / 8
        || receiveUsed + bytes > receiveBytes - reservedBytes) {
      return false;
    }
    transportUsed += bytes;
    receiveUsed += bytes;
    return true;
  }

  public synchronized void giveBackFromTransport(long bytes) {
    transportUsed -= bytes;
    receiveUsed -= bytes;
    serveAll();
  }

  /**
   * Returns how far a stream's window may grow. All together get a sixteenth of the limit, which is
   * far less than a share of replies.
   */
  public synchronized long takeForStream(long wantedBytes) {
    long bytes = Math.min(wantedBytes, (limitBytes / 16 - streamWindows) / 2);
    streamWindows += bytes;
    return bytes;
  }

  public synchronized void giveBackFromStream(long bytes) {
    streamWindows -= bytes;
  }

  /** Returns whether any stream can receive nothing more until memory is given back. */
  public synchronized boolean hasWaiters() {
    for (int i = 0; i < shares.size(); i++) {
      Share share = shares.get(i);
      if (!share.waiting.isEmpty() || share.overdrawn || share.bulk.isContended()) {
        return true;
      }
    }
    return false;
  }

  /**
   * Forgets that windows were wanted and could not be had, so that the next such want is reported.
   */
  public synchronized void rearm() {
    shortageReported = false;
    for (int i = 0; i < shares.size(); i++) {
      shares.get(i).isShort = !shares.get(i).waiting.isEmpty();
    }
  }

  /**
   * Says what it is spent on: a phrase for each share that holds something or waits, the largest
   * first.
   */
  @Override
  public synchronized String toString() {
    List<String> lines = new ArrayList<>();
    shares.stream()
        .filter(each -> each.used > 0 || !each.waiting.isEmpty())
        .sorted(Comparator.comparingLong((Share each) -> each.used).reversed())
        .forEach(each -> lines.add(phrase(each.used, each.name, each.waiting.size())));
    if (transportUsed > 0) {
      lines.add(phrase(transportUsed, "the buffers of RDMA and shared-memory links", 0));
    }
    if (replies.usedBytes() > 0) {
      lines.add(
          phrase(replies.usedBytes(), "replies that are queued to leave", replies.waiterCount()));
    }
    if (messages.usedBytes() > 0) {
      lines.add(
          phrase(
              messages.usedBytes(), "messages that are queued to leave", messages.waiterCount()));
    }
    return String.join("; ", lines);
  }

  boolean isStarving() {
    return starving;
  }

  void reportShortage() {
    if (!shortageReported) {
      shortageReported = true;
      onShortage.run();
    }
  }

  /**
   * Sets an account's grant, and returns it. {@code least <= needed <= useful}.
   *
   * @param least is held or promised already, so it is granted whatever the rule says
   * @param needed lets the stream go on. If that is not there, the account waits its turn for it
   * @param useful is granted only as far as memory is plentiful, since the peer may never use it
   */
  synchronized long adjust(Account account, long least, long needed, long useful) {
    Share share = account.share;
    long before = account.granted;
    boolean waits = needed > Math.max(least, before);
    boolean changed = needed != account.needed;
    account.needed = needed;
    if (account == share.blocker && (changed || !waits)) {
      share.leastNeeded = Long.MIN_VALUE;
    }
    if (waits) {
      grant(account, least);
      boolean isNew = share.waiting.add(account);
      if (share.blocker == null && account.isEmpty()) {
        share.leastNeeded = Long.MIN_VALUE;
      } else if (isNew || changed) {
        share.leastNeeded = Math.min(share.leastNeeded, needed);
      }
    } else {
      share.waiting.remove(account);
      grant(account, Math.max(needed, Math.min(before, Math.min(useful, plentifulBytes(account)))));
    }
    serveAll();
    grant(account, Math.max(account.granted, Math.min(useful, plentifulBytes(account))));
    if (share.overdrawn || !share.waiting.isEmpty()) {
      reportShortage();
    }
    return account.granted;
  }

  private void serveAll() {
    boolean starved = false;
    for (int i = 0; i < shares.size(); i++) {
      Share each = shares.get(i);
      serve(each);
      starved |= each.blocker != null && each.blocker.needed > each.used;
    }
    starving = starved;
  }

  /**
   * Grants what waiting accounts need, in the order asked. One that already holds messages lets
   * others pass while it does not fit. One that holds none is never passed, so small messages
   * cannot starve a large one.
   */
  private void serve(Share share) {
    if (room(share) >= share.leastNeeded) {
      share.leastNeeded = Long.MAX_VALUE;
      share.blocker = null;
      for (Iterator<Account> each = share.waiting.iterator();
          each.hasNext() && share.blocker == null; ) {
        Account account = each.next();
        if (account.needed <= room(share)) {
          each.remove();
          grant(account, account.needed);
          account.wake.run();
        } else {
          share.leastNeeded = Math.min(share.leastNeeded, account.needed);
          share.blocker = account.isEmpty() ? account : null;
        }
      }
    }
    share.isShort |= !share.waiting.isEmpty();
    share.overdrawn =
        room(share) < -reservedBytes || (share.used > 0 && receiveUsed > receiveBytes);
  }

  /**
   * Returns how much an account may have beyond its needs. That follows the class's rule, but
   * counts only half of what is free, and is nothing while anyone waits.
   */
  private long plentifulBytes(Account account) {
    Share share = account.share;
    long free = free(share) + account.granted;
    long others = share.used - account.granted;
    return share.waiting.isEmpty() && !isStarving() ? Math.max(0, (free / 2 - others) * 2 / 5) : 0;
  }

  /**
   * Returns how much one of the share's accounts may be granted in all.
   *
   * <p>The reserve for replies and urgent messages is smaller than the largest message. Ordinary
   * messages may be held until just such a reply comes, so a share of those kinds that holds
   * nothing may borrow beyond the receiving part for its next message. That leaves a little of the
   * limit, for the bookkeeping of messages that have their credit already.
   */
  private long room(Share share) {
    boolean mayBorrow = share.keptFromIt == 0 && share.used == 0;
    return mayBorrow ? limitBytes - limitBytes / 32 - receiveUsed : free(share) - share.used;
  }

  private long free(Share share) {
    return receiveBytes - share.keptFromIt - receiveUsed;
  }

  private void grant(Account account, long bytes) {
    account.share.used += bytes - account.granted;
    receiveUsed += bytes - account.granted;
    account.granted = bytes;
  }

  private Share newShare(String name, long keptFromIt) {
    shares.add(new Share(this, name, keptFromIt, new Budget(bulkBytes, Budget.MAX_MESSAGES)));
    return shares.getLast();
  }

  private static String phrase(long bytes, String what, int waiters) {
    return Math.ceilDiv(bytes, 1024)
        + " KiB for "
        + what
        + (waiters == 0 ? "" : " (" + waiters + " waiting)");
  }
}
