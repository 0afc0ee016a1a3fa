package org.cuttle.internal.answer;

import org.agrona.collections.Long2LongHashMap;
import org.cuttle.internal.session.Session;

/**
 * Remembers the cancels that have arrived before their requests. Only the connection's worker may
 * use it.
 *
 * <p>A CANCEL travels on the circuit for signals, so it can overtake its request. It can also
 * arrive after the request has been answered. In both cases this end has no open call of that
 * number. To tell the two cases apart, a CANCEL carries a <i>mark</i>: the number of the request's
 * circuit, and a position in that circuit at or before which the request ends. Once this end has
 * received up to that position, the request cannot still be on its way, so the cancel need not be
 * kept.
 */
public final class EarlyCancels {
  private static final int CIRCUIT_BITS = 5;
  private static final int FIRST_PURGE = 64;
  private static final long NONE = -1;

  /** The mark that each CANCEL carried, by the number of its request. */
  private Long2LongHashMap marks = new Long2LongHashMap(NONE);

  private int nextPurge = FIRST_PURGE;

  /** Returns the mark that a CANCEL carries, for a request on {@code circuit}. */
  public static long markOf(Session session, int circuit) {
    return session.enqueuedPosition(circuit) << CIRCUIT_BITS | circuit;
  }

  /**
   * Keeps a cancel, unless its request has arrived already, or {@code 2 * most} cancels are kept.
   */
  void add(long number, long mark, Session session, int most) {
    if (!isAhead(mark, session)) {
      return;
    }
    if (marks.size() >= nextPurge) {
      Long2LongHashMap all = marks;
      marks = new Long2LongHashMap(NONE);
      all.forEachLong(
          (each, itsMark) -> {
            if (isAhead(itsMark, session)) {
              marks.put(each, itsMark);
            }
          });
      nextPurge = Math.max(FIRST_PURGE, 2 * marks.size());
    }
    if (marks.size() < 2L * most) {
      marks.put(number, mark);
    }
  }

  boolean isEmpty() {
    return marks.isEmpty();
  }

  /** Returns whether a request that has just arrived was cancelled. */
  boolean remove(long number) {
    return !marks.isEmpty() && marks.remove(number) != NONE;
  }

  private static boolean isAhead(long mark, Session session) {
    int circuit = (int) mark & ((1 << CIRCUIT_BITS) - 1);
    return mark >> CIRCUIT_BITS > session.receivedPosition(circuit);
  }
}
