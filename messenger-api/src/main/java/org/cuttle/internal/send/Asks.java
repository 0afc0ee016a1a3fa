package org.cuttle.internal.send;

import java.util.HashMap;
import java.util.Map;
import org.cuttle.internal.frame.CallSignal;

/**
 * Records the calls whose next message this end has no memory to queue. For each of these calls,
 * this end has sent the peer an ASK signal. The peer answers WANT once it has memory ready to
 * receive the message. The message is then sure to leave, so it may take memory from a tier of the
 * ledger that is kept for such answers. Any thread may call it.
 */
public final class Asks {
  private record Ask(long number, boolean isWanted) {}

  /** By the call's key. */
  private final Map<Long, Ask> asked = new HashMap<>(0);

  private volatile boolean empty = true;
  private boolean newlyWanted;

  boolean isEmpty() {
    return empty;
  }

  /**
   * Records an ASK. Returns whether the caller must send it, which is so unless an earlier ASK
   * covers the same message and size.
   */
  public synchronized boolean add(long key, long number) {
    Ask earlier = asked.get(key);
    if (earlier != null && covers(earlier.number, number)) {
      return false;
    }
    empty = false;
    asked.put(key, new Ask(number, false));
    return true;
  }

  public synchronized boolean contains(long key) {
    return asked.containsKey(key);
  }

  public boolean isWanted(long key) {
    return isWanted(key, 0);
  }

  /** Returns whether the peer has a place of at least that size for the call's next message. */
  public boolean isWanted(long key, int bytes) {
    if (empty) {
      return false;
    }
    synchronized (this) {
      Ask ask = asked.get(key);
      return ask != null && ask.isWanted && bytes <= CallSignal.bytesOf(ask.number);
    }
  }

  /**
   * Records the peer's WANT. It is ignored if the ASK that it answers has been replaced by another.
   */
  public synchronized void onWanted(long key, long number) {
    newlyWanted |= asked.replace(key, new Ask(number, false), new Ask(number, true));
  }

  /** Returns true once after the peer has wanted something. */
  synchronized boolean pollNewlyWanted() {
    boolean was = newlyWanted;
    newlyWanted = false;
    return was;
  }

  /**
   * The call's message has been queued, or the call is over. Returns whether the peer was asked.
   */
  public boolean remove(long key) {
    if (empty) {
      return false;
    }
    synchronized (this) {
      boolean was = asked.remove(key) != null;
      empty = asked.isEmpty();
      return was;
    }
  }

  public synchronized void clear() {
    asked.clear();
    empty = true;
  }

  private static boolean covers(long earlier, long later) {
    return CallSignal.earlierMessagesOf(earlier) == CallSignal.earlierMessagesOf(later)
        && CallSignal.bytesOf(earlier) >= CallSignal.bytesOf(later);
  }
}
