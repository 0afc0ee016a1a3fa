package org.cuttle;

/**
 * How soon a message goes. Order holds within a priority, except that a request which is made
 * {@linkplain Envelope#onBehalfOf on behalf of} a message keeps its order only with others of its
 * depth. A higher one passes a lower one, even between the fragments of a large message, but never
 * starves it. Immutable.
 */
public enum Priority {
  /** Background work, such as recovery and scrubbing. */
  LOW,
  /** The default. */
  NORMAL,
  /** Small messages that must not wait, such as heartbeats. Throttles do not hold them back. */
  URGENT
}
