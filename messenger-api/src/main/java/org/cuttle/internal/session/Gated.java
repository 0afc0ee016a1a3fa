package org.cuttle.internal.session;

/**
 * Implemented by the tracker of a message that is queued on its circuit before it is allowed to
 * leave. (A tracker is the object that is told a message's fate: see {@link
 * MessageDescriptor#tracker}.) Until the gate opens, the circuit's later messages wait behind that
 * message. Any thread may call these methods.
 */
public interface Gated {
  /** Returns whether the message may leave. Once that is true it stays true. */
  boolean isOpen();

  /** Returns whether the message is to be dropped, if it has not started. */
  boolean isWithdrawn();
}
