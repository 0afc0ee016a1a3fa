package org.cuttle.internal.budget;

import java.util.LinkedHashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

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

  /** No waiter can be served until there is this much room. It spares a search at every release. */
  long leastNeeded;

  /** A waiter that holds no messages and does not fit yet. No later waiter is served before it. */
  @Nullable Account blocker;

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
