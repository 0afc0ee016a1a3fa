package org.cuttle.internal.budget;

import java.util.ArrayList;
import java.util.List;
import org.cuttle.Priority;
import org.jspecify.annotations.Nullable;

/**
 * The memory that all holders together have for one {@link Use}, at one depth of call and one
 * priority. The ledger limits separately how much headroom each tier takes, so that a full tier
 * cannot block the others. The ledger's lock guards it.
 *
 * <p>Each priority needs tiers of its own, because requests start in order only within a priority.
 * If two priorities used the same tier, the later requests of one priority could fill it, and then
 * wait for ever for a call that needs a request of the other priority.
 */
final class Tier {
  final Use use;
  final int depth;
  final Priority priority;

  /**
   * For {@link Use#EARLY}, the tier to which a queue moves when its first dial fails. What that
   * tier holds counts against this one too. Otherwise each failed dial would make room here, and
   * dead peers that are dialled in turn would fill the limit.
   */
  final @Nullable Tier absent;

  /** The holdings in which an account is waiting. */
  final List<Holding> waiting = new ArrayList<>();

  long granted;

  /**
   * The headroom that this tier has taken, which is what it has been granted beyond the ledger's
   * mark. Memory that the tier gives back is taken off this first.
   */
  long headroomTaken;

  /** Whether a holding that holds nothing is waiting. */
  boolean starving;

  /** For {@link Use#SOLE}, the one reader that may take headroom at present. */
  @Nullable Object reader;

  /** The size of the last large message that was queued. It stands in for sizes not yet known. */
  volatile int usualBytes;

  Tier(Use use, int depth, Priority priority, @Nullable Tier absent) {
    this.use = use;
    this.depth = depth;
    this.priority = priority;
    this.absent = absent;
  }

  /**
   * Returns the number by which free memory is divided to give the headroom that this tier may
   * take. Many depths can be in use at once, so received requests that are deeper or urgent may
   * take only half as much headroom as new work may.
   */
  int divisor() {
    return use == Use.RECEIVED && (depth > 0 || priority == Priority.URGENT)
        ? 2 * use.divisor
        : use.divisor;
  }

  @Override
  public String toString() {
    return use.phrase
        + (depth > 0 ? " at depth " + depth : "")
        + switch (priority) {
          case LOW -> " (low priority)";
          case NORMAL -> "";
          case URGENT -> " (urgent)";
        };
  }
}
