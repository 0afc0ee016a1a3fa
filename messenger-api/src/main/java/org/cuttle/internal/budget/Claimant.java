package org.cuttle.internal.budget;

/** One party's place in a {@link WaitQueue}. It is in at most one queue, and can be reused. */
public class Claimant {
  /** The waiter with the lowest value goes first. It must not change while the waiter is queued. */
  public long order;

  /** Where it is in its queue's heap, or -1. */
  int slot = -1;
}
