package org.cuttle.examples.ping;

import java.util.HashSet;
import java.util.Set;

/**
 * Counts the echoes of messages that are numbered from 0, and tells the echoes that came as
 * expected from those that did not. Only one thread may use it.
 */
final class Tally {
  /** So many gaps already show a broken peer. Any more count as lost, even if they are filled. */
  private static final int MAX_GAPS = 1 << 20;

  private final Set<Long> skipped = new HashSet<>();
  private long expected;

  long sent;
  long received;
  long duplicated;
  long reordered;
  long corrupt;

  /** Counts an echo, and returns whether it is the first of its number. */
  boolean onEcho(long number, boolean intact) {
    if (number < 0 || number >= sent) {
      corrupt++;
      return false;
    }
    corrupt += intact ? 0 : 1;
    if (number >= expected) {
      for (long gap = expected; gap < number && skipped.size() < MAX_GAPS; gap++) {
        skipped.add(gap);
      }
      expected = number + 1;
    } else if (skipped.remove(number)) {
      reordered++;
    } else {
      duplicated++;
      return false;
    }
    received++;
    return true;
  }

  /** Returns the whole number of the message whose number ends in these 32 bits. */
  long widen(int lowBits) {
    return expected + (lowBits - (int) expected);
  }

  long lost() {
    return sent - received;
  }

  boolean isPerfect() {
    return lost() == 0 && duplicated == 0 && reordered == 0 && corrupt == 0;
  }
}
