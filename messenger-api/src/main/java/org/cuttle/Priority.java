package org.cuttle;

/**
 * How soon a message leaves, compared with others on its connection. A message of a higher priority
 * overtakes one of a lower priority, even between the fragments of a large message, but the lower
 * priority is never starved.
 *
 * <p>Messages of one priority arrive in the order in which they were sent. The exception is a
 * request that is made {@linkplain Envelope#onBehalfOf on behalf of} another message, which keeps
 * its order only with requests of the same depth. Immutable.
 */
public enum Priority {
  /** Background work, such as recovery and scrubbing. */
  LOW,
  /** The default. */
  NORMAL,
  /** Small messages that must not wait, such as heartbeats. Throttles do not hold them back. */
  URGENT
}
