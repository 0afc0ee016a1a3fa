package org.cuttle.internal.session;

/**
 * The tracker of a message that takes its place in its circuit before it may leave. The circuit's
 * later messages wait behind it. Any thread may ask.
 */
public interface Gated {
  /** Returns whether the message may leave. Once that is true it stays true. */
  boolean isOpen();

  /** Returns whether the message is to be dropped, if it has not started. */
  boolean isWithdrawn();
}
