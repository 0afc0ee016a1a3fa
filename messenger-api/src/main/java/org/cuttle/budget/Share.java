package org.cuttle.budget;

import java.util.LinkedHashSet;
import java.util.Set;

/**
 * The part of a {@link MemoryLimit} that one kind of traffic from one group of peers has. The
 * limit's lock guards it, and any thread may read what is volatile.
 */
public final class Share {
  final MemoryLimit limit;
  final String name;

  /** How much of the free memory is reserved for other kinds of traffic. */
  final long keptFromIt;

  /** Bounds the large messages that no window counts. */
  final Budget bulk;

  final Set<Account> waiting = new LinkedHashSet<>();
  long used;

  /**
   * Whether its first waiter needs more than it has in all, so that only other shares can make
   * room.
   */
  boolean starved;

  /** Whether a stream has lately had less than it could use, so that none should keep a surplus. */
  volatile boolean isShort;

  /** Whether the bookkeeping of retained messages has taken it well past what the rule allows. */
  volatile boolean overdrawn;

  Share(MemoryLimit limit, String name, long keptFromIt, Budget bulk) {
    this.limit = limit;
    this.name = name;
    this.keptFromIt = keptFromIt;
    this.bulk = bulk;
  }
}
