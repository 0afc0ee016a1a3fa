package org.cuttle;

/**
 * A message that is valid until it is closed. Any thread may use it, and must close it once.
 *
 * <p>A reply or a stream's message that becomes unreachable without having been closed gives its
 * memory back after a garbage collection. It does not if a raw view of its bytes has been taken, or
 * if it has been forwarded or given to an {@link Envelope}, since the bytes may then still be in
 * use.
 */
public interface RetainedMessage extends Message, AutoCloseable {
  /** Lets the message go. Closing it twice throws {@link IllegalStateException}. */
  @Override
  void close();
}
