package org.cuttle.internal.budget;

/**
 * The base class of whatever waits in a {@link WaitQueue}. A claimant is in at most one queue at a
 * time, and can be reused. While it is queued, the lock that guards its queue guards it too.
 */
public class Claimant {
  /** The waiter with the lowest value goes first. It must not change while the waiter is queued. */
  public long order;

  /** Where it is in its queue's heap, or -1. */
  int slot = -1;
}
