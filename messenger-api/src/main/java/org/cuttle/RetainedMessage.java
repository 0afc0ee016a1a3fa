package org.cuttle;

/**
 * A message that is valid until it is closed. It comes from {@link Message#retain}, or is a reply
 * or a stream's message. Any thread may use it, and it must be closed exactly once.
 *
 * <p>A reply or a stream's message that becomes unreachable without having been closed gives its
 * memory back after a garbage collection. The memory does not come back if a view such as {@link
 * Payload#asByteBuffer} has been taken, or if the message has been forwarded or given to an {@link
 * Envelope}, since the bytes may then still be in use.
 */
public interface RetainedMessage extends Message, AutoCloseable {
  /** Releases the message's memory. Closing it twice throws {@link IllegalStateException}. */
  @Override
  void close();
}
