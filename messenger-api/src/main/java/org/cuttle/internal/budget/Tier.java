package org.cuttle.internal.budget;

import java.util.ArrayList;
import java.util.List;
import org.cuttle.Priority;
import org.jspecify.annotations.Nullable;

/**
 * One use of memory at one depth and priority, over all peers. The ledger's lock guards it.
 *
 * <p>Requests start in order only within a priority. If two priorities shared a tier, the later
 * requests of one could fill it while they waited for a call that needs a request of the other.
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
   * What it has been granted beyond the ledger's mark. Whatever it gives back repays this first.
   */
  long headroomTaken;

  /** Whether a holding that holds nothing is waiting. */
  boolean starving;

  /** For {@link Use#SOLE}, the reader that has borrowed. */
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
   * Returns the number by which free memory is divided to give what this tier may borrow. Many
   * depths can be in use at once, so received requests that are deeper or urgent may borrow only
   * half as much as new work may.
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
