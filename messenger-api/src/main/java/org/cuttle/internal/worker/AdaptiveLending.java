package org.cuttle.internal.worker;

import java.util.function.IntSupplier;

/**
 * Lends a loop while its worker trades messages with virtual threads that it would otherwise take a
 * processor from. Each sign that loans do harm is charged as time without them, at many times its
 * cost, so the harm stays a small part of any second.
 */
public final class AdaptiveLending implements LendingPolicy {
  /** One thread at a time is woken as cheaply without a loan. */
  private static final int MIN_HAND_OVERS = 2;

  /**
   * A loan ends after this many empty passes in a row, which take about as long as the default
   * spin. They must outlast the peer's turn at a batch, or each batch would need a new loan.
   */
  static final int EMPTY_PASSES = 320;

  /** The same on the only processor, where polling keeps the peer's process from answering. */
  static final int EMPTY_PASSES_ON_ONE_PROCESSOR = 4;

  /** A loan ends once virtual threads have been given nothing for this long. */
  static final long QUIET_NANOS = 1_000_000;

  /** A recall costs about a millisecond without a pass. */
  static final long RECALL_CHARGE_NANOS = 32_000_000;

  /** A callback during a loan costs two wake-ups. */
  static final long CALLBACK_CHARGE_NANOS = 1_000_000;

  /** Charges up to this much are borne, so that one pause for the collector stops nothing. */
  static final long CREDIT_NANOS = 100_000_000;

  static final long MAX_PAUSE_NANOS = 250_000_000;

  private final int processors;
  private final IntSupplier workers;
  private long pausedUntilNanos = Long.MIN_VALUE;
  private long handOversSeen;
  private long handedOverNanos;
  private long callbacksCharged;
  private int emptyPasses;

  /**
   * Makes one for a process that may use that many processors.
   *
   * @param workers gives the number of workers' threads in the process
   */
  public AdaptiveLending(int processors, IntSupplier workers) {
    this.processors = processors;
    this.workers = workers;
  }

  @Override
  public boolean begins(long nowNanos, long handOvers, long callbacks) {
    long fresh = handOvers - handOversSeen;
    handOversSeen = handOvers;
    if (fresh < MIN_HAND_OVERS || !suitsTheProcess()) {
      return false;
    }
    charge(nowNanos, (callbacks - callbacksCharged) * CALLBACK_CHARGE_NANOS);
    callbacksCharged = callbacks;
    handedOverNanos = nowNanos;
    emptyPasses = 0;
    return nowNanos >= pausedUntilNanos;
  }

  @Override
  public boolean goesOn(long nowNanos, int work, long handOvers, long callbacks) {
    emptyPasses = work > 0 ? 0 : emptyPasses + 1;
    handedOverNanos = handOvers > handOversSeen ? nowNanos : handedOverNanos;
    handOversSeen = handOvers;
    return emptyPasses < (processors == 1 ? EMPTY_PASSES_ON_ONE_PROCESSOR : EMPTY_PASSES)
        && nowNanos - handedOverNanos < QUIET_NANOS
        && callbacks == callbacksCharged;
  }

  @Override
  public void onRecalled(long nowNanos) {
    charge(nowNanos, RECALL_CHARGE_NANOS);
  }

  /**
   * With fewer workers, the carriers have processors of their own. With more, the borrowers on one
   * carrier keep its queue from ever emptying, and so starve the other queues.
   */
  private boolean suitsTheProcess() {
    int count = workers.getAsInt();
    return count >= processors && count <= Math.max(2, processors);
  }

  private void charge(long nowNanos, long nanos) {
    pausedUntilNanos =
        Math.min(
            Math.max(pausedUntilNanos, nowNanos - CREDIT_NANOS) + nanos,
            nowNanos + MAX_PAUSE_NANOS);
  }
}
