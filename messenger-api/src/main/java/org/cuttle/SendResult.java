package org.cuttle;

/**
 * Whether a connection took a message. If it did not, nothing was sent and nothing is kept.
 * Immutable.
 */
public enum SendResult {
  /** The message is queued. Unless its {@link Fate} is reported otherwise, the peer gets it. */
  ACCEPTED,
  /**
   * The queue is full, or there is no memory. {@link Dispatcher#onWritable} says when to try again.
   */
  BACK_PRESSURED,
  /**
   * The connection has ended, or is closing. For a reply or a stream's message, this can also mean
   * that only the call has ended.
   */
  CLOSED
}
