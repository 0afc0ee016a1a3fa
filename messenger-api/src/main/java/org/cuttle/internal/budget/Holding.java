package org.cuttle.internal.budget;

/** What one holder has in one tier. The ledger's lock guards it. */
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
