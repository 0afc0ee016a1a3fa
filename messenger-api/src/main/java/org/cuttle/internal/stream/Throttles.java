package org.cuttle.internal.stream;

import java.util.List;
import org.cuttle.internal.budget.Throttle;
import org.cuttle.internal.session.Circuits;
import org.jspecify.annotations.Nullable;

/**
 * Takes room for one owner's messages in up to two throttles: that of the peer's type, and the
 * overall one. The owner is a queue of messages that await dispatch, or the reader of a stream. One
 * thread at a time may use it, except where a method says otherwise.
 */
public final class Throttles {
  private final List<Throttle> throttles;
  private final int level;
  private final Throttle.Claim claim;

  /**
   * How many of the throttles the waiting message has got through. The throttles are always taken
   * in the same order.
   */
  private int passed;

  private int waitingBytes;

  private Throttles(List<Throttle> throttles, int level, Runnable wake) {
    this.throttles = throttles;
    this.level = level;
    this.claim = new Throttle.Claim(level, wake);
  }

  /** Returns null if no throttle applies to the messages and requests of a circuit. */
  public static @Nullable Throttles forRequests(List<Throttle> all, int circuit, Runnable wake) {
    return of(all, circuit, 0, wake);
  }

  /**
   * As {@link #forRequests}, for the messages of a call's stream. A throttle always admits one
   * message of each level. A handler keeps its request while it reads the stream, so the stream's
   * messages have a level apart from that of the request.
   */
  public static @Nullable Throttles forStream(
      List<Throttle> all, int requestCircuit, boolean isServed, Runnable wake) {
    return of(all, requestCircuit, isServed ? 1 : 2, wake);
  }

  /**
   * Takes room for a message in every throttle, and returns true. Otherwise returns false, and the
   * owner is woken later to ask again for the same message.
   */
  public boolean acquire(int bytes) {
    waitingBytes = bytes;
    for (; passed < throttles.size(); passed++) {
      if (!throttles.get(passed).acquire(bytes, claim)) {
        return false;
      }
    }
    passed = 0;
    return true;
  }

  public boolean isWaiting() {
    return claim.isWaiting();
  }

  /** Stops waiting, if it is. */
  public void cancel() {
    throttles.get(passed).cancel(claim);
    while (passed > 0) {
      throttles.get(--passed).release(waitingBytes, level);
    }
  }

  /** Gives back a message's room in every throttle. Any thread may call it. */
  public void release(int bytes) {
    for (int i = 0; i < throttles.size(); i++) {
      throttles.get(i).release(bytes, level);
    }
  }

  private static @Nullable Throttles of(List<Throttle> all, int circuit, int kind, Runnable wake) {
    return all.isEmpty() || Circuits.isUrgent(circuit)
        ? null
        : new Throttles(all, kind * (Circuits.MAX_DEPTH + 1) + Circuits.depthOf(circuit), wake);
  }
}
