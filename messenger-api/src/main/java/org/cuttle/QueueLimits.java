package org.cuttle;

import org.cuttle.budget.MemoryLimit;
import org.cuttle.budget.SendShare;
import org.cuttle.session.Session;

/**
 * Decides whether one of a connection's send queues has room for a message. Any thread may call it.
 *
 * <p>A queue takes up to its policy's limit, but never more than is left of its part of the memory
 * limit. So peers that are away or not reading fill less and less of that, and cannot use it up.
 * Below a small floor a queue always has room, except for large replies and for large messages to a
 * peer that is away: those wait their turn for the memory.
 */
final class QueueLimits {
  /** A message of up to this size never waits for memory that other connections hold. */
  static final int SMALL_BYTES = 4096;

  /** The floor for replies, which a peer can make this end queue, and for peers that are away. */
  static final int LOW_FLOOR_BYTES = 16 * 1024;

  private final int limitBytes;
  private final MemoryLimit memory;

  QueueLimits(int limitBytes, MemoryLimit memory) {
    this.limitBytes = limitBytes;
    this.memory = memory;
  }

  SendShare shareOf(int stream) {
    return Session.carriesReplies(stream) ? memory.replies : memory.messages;
  }

  /** Returns whether a queue with that much in it takes nothing more until it has drained. */
  boolean isFull(int stream, long queuedBytes, boolean linked) {
    if (queuedBytes < LOW_FLOOR_BYTES) {
      return false;
    }
    SendShare share = shareOf(stream);
    return queuedBytes >= limitBytes
        || (mayWaitForOthers(stream, linked)
            ? queuedBytes > share.roomForWaiters()
            : queuedBytes >= Session.MIN_QUEUE_BYTES && queuedBytes > share.room());
  }

  /** Returns whether a message that is not small must wait for other connections' memory. */
  boolean isOutOfMemory(int stream, boolean linked) {
    return mayWaitForOthers(stream, linked) && shareOf(stream).roomForWaiters() <= 0;
  }

  /** Returns whether a queue that was full has drained enough to announce room. */
  boolean hasDrained(int stream, long queuedBytes, boolean linked) {
    return queuedBytes <= limitBytes / 2 && !isFull(stream, queuedBytes, linked);
  }

  private static boolean mayWaitForOthers(int stream, boolean linked) {
    return Session.priorityOf(stream) != Session.URGENT
        && (!linked || Session.carriesReplies(stream));
  }
}
