package org.cuttle.internal.answer;

import org.agrona.collections.Long2LongHashMap;
import org.cuttle.internal.session.Session;

/**
 * The cancels that have overtaken their requests. A CANCEL is urgent, so it can arrive before its
 * request, and it can also arrive after the answer. To tell those apart it carries a <i>mark</i>:
 * the number of the request's stream, and a position in that stream by which the request has ended.
 * A cancel is kept only until that position has been received. Only its worker may use it.
 */
public final class EarlyCancels {
  private static final int CIRCUIT_BITS = 5;
  private static final int FIRST_PURGE = 64;
  private static final long NONE = -1;

  /** The mark that each CANCEL carried, by the number of its request. */
  private Long2LongHashMap marks = new Long2LongHashMap(NONE);

  private int nextPurge = FIRST_PURGE;

  /** Returns the mark that a CANCEL carries, for a request on {@code stream}. */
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
