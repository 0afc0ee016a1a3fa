package org.cuttle.internal.session;

import org.cuttle.internal.budget.QueueAccount;

/**
 * Is told what becomes of a session's outgoing messages, and supplies the accounts and counts that
 * the session's send queues use. Only the session's worker calls it. The listener may enqueue more
 * messages from any of these calls.
 */
public interface SendListener {
  /** The peer has the message that was enqueued with this tracker. */
  void onAcknowledged(Object tracker);

  /**
   * A message will never be acknowledged. The descriptor is valid for this call.
   *
   * @param started whether the peer may have it all the same
   */
  void onUndelivered(MessageDescriptor message, boolean started);

  /**
   * As {@link #onUndelivered}, for a message that was dropped unstarted while the session goes on.
   */
  void onDropped(MessageDescriptor message);

  /**
   * Returns the account that a circuit's queue counts against. With {@code wanted}, returns the
   * account for those of its answers that the peer has asked for with WANT.
   */
  QueueAccount accountOf(int circuit, boolean wanted);

  /**
   * Returns the count of a circuit's queued bytes, so that the fast path can add to it directly.
   */
  QueuedBytes queuedBytesOf(int circuit);

  /**
   * Says that {@code bytes} have left a circuit's queue. The number is negative when messages that
   * were set aside return to the queue.
   */
  void onDequeued(int circuit, long bytes);

  /** The peer has acknowledged more of a circuit's bytes. */
  default void onPeerTook(int circuit) {}

  /** Returns whether the message with this tracker is no longer wanted. */
  boolean isWithdrawn(Object tracker);

  /**
   * The message with this tracker is about to leave, and cannot then be dropped. Returns false if
   * it has just been withdrawn.
   */
  boolean tryStart(Object tracker);
}
