package org.cuttle.internal.budget;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One use of memory at one depth and urgency, over all peers. The ledger's lock guards it. */
final class Tier {
  final Use use;
  final int depth;
  final boolean urgent;

  /**
   * For {@link Use#EARLY}, the tier to which a queue moves when its first dial fails. What that
   * tier holds counts against this one too. Otherwise each failed dial would make room here, and
   * dead peers that are dialled in turn would fill the limit.
   */
  final @Nullable Tier absent;

  /** The shares in which an account is waiting. */
  final List<Share> waiting = new ArrayList<>();

  long granted;

  /**
   * What it has been granted beyond the ledger's mark. Whatever it gives back repays this first.
   */
  long borrowed;

  /** Whether a share that holds nothing is waiting. */
  boolean starving;

  /** For {@link Use#SOLE}, the reader that has borrowed. */
  @Nullable Object reader;

  /** The size of the last large message that was queued. It stands in for sizes not yet known. */
  volatile int usualBytes;

  Tier(Use use, int depth, boolean urgent, @Nullable Tier absent) {
    this.use = use;
    this.depth = depth;
    this.urgent = urgent;
    this.absent = absent;
  }

  /** Many depths can be in use at once, so each deeper one borrows less than new work does. */
  int divisor() {
    return use == Use.RECEIVED && (depth > 0 || urgent) ? 2 * use.divisor : use.divisor;
  }

  @Override
  public String toString() {
    return use.phrase + (depth > 0 ? " at depth " + depth : "") + (urgent ? " (urgent)" : "");
  }
}
