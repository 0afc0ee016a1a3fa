package org.cuttle.internal.budget;

/**
 * The memory that one {@link Holder} has in one {@link Tier}, summed over its accounts there, and
 * the queue of those accounts that are waiting for more. Any thread may use it while holding the
 * ledger's lock.
 */
public final class Holding {
  final MemoryLimit limit;
  final Holder holder;
  final Tier tier;
  final WaitQueue<Account> waiting = new WaitQueue<>();
  long granted;

  /** What it has yet to give back of all that it held when the limit was lowered. */
  long debt;

  Holding(MemoryLimit limit, Holder holder, Tier tier) {
    this.limit = limit;
    this.holder = holder;
    this.tier = tier;
  }

  void count(long bytes) {
    granted += bytes;
    debt = Math.clamp(debt + bytes, 0, debt);
    tier.granted += bytes;
    holder.granted += bytes;
  }

  /** Returns what it holds, leaving aside what a waiting account has towards its next message. */
  long heldBeside(Account waiter) {
    return granted - Math.max(0, waiter.granted - waiter.least);
  }
}
