package org.cuttle.internal.session;

import org.cuttle.internal.budget.QueueAccount;

/**
 * Hears what becomes of a session's outgoing messages. It may enqueue more from any of these calls.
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

  /** Returns what a stream's queue counts against, or with {@code wanted} its wanted answers. */
  QueueAccount accountOf(int stream, boolean wanted);

  /** Returns the count to which a message that is appended in place adds itself. */
  QueuedBytes queuedBytesOf(int stream);

  /** That many bytes have left a stream's queue. It is negative if they have come back. */
  void onDequeued(int stream, long bytes);

  /** Returns whether the message with this tracker is no longer wanted. */
  boolean isWithdrawn(Object tracker);

  /**
   * The message with this tracker is about to leave, and cannot then be dropped. Returns false if
   * it has just been withdrawn.
   */
  boolean tryStart(Object tracker);
}
