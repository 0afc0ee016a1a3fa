package org.cuttle.internal.budget;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One use of memory at one depth and urgency, over all peers. The ledger's lock guards it. */
final class Tier {
  final Use use;
  final int depth;
  final boolean urgent;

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

  Tier(Use use, int depth, boolean urgent) {
    this.use = use;
    this.depth = depth;
    this.urgent = urgent;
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
