package org.cuttle;

/** What became of a message that was accepted. Immutable. */
public enum Fate {
  /** The peer's messenger has it. That does not say that it was handled, or stored. */
  ACKNOWLEDGED,
  /** The peer never got it and never will, so sending it again cannot repeat it. */
  NEVER_SENT,
  /** The session ended while it was on its way. The peer may have handled it. */
  UNKNOWN
}
