package org.cuttle.internal.connection;

import java.util.HashMap;
import java.util.Map;

/**
 * The calls whose next message this end has no memory to queue. It has sent ASK for each. If the
 * peer answers WANT, the message is sure to leave, and may take memory that unwanted answers
 * cannot. Any thread may call it.
 */
final class Asks {
  /** By the call's key, whether the peer has said that it wants the message. */
  private final Map<Long, Boolean> asked = new HashMap<>(0);

  private volatile boolean empty = true;
  private boolean newlyWanted;

  boolean isEmpty() {
    return empty;
  }

  /** Returns whether the peer has yet to be asked about that call. */
  synchronized boolean add(long key) {
    empty = false;
    return asked.putIfAbsent(key, false) == null;
  }

  synchronized boolean contains(long key) {
    return asked.containsKey(key);
  }

  boolean isWanted(long key) {
    if (empty) {
      return false;
    }
    synchronized (this) {
      return asked.getOrDefault(key, false);
    }
  }

  synchronized void onWanted(long key) {
    newlyWanted |= asked.replace(key, true) != null;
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
  boolean remove(long key) {
    if (empty) {
      return false;
    }
    synchronized (this) {
      boolean was = asked.remove(key) != null;
      empty = asked.isEmpty();
      return was;
    }
  }

  synchronized void clear() {
    asked.clear();
    empty = true;
  }
}
