package org.cuttle;

import java.util.List;
import org.cuttle.internal.session.Streams;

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
  URGENT;

  private static final List<Priority> BY_LEVEL = List.of(LOW, NORMAL, URGENT);

  static Priority ofStream(int stream) {
    return BY_LEVEL.get(Streams.priorityOf(stream));
  }

  int stream(int depth) {
    return Streams.of(
        this == NORMAL ? Streams.NORMAL : this == LOW ? Streams.LOW : Streams.URGENT, depth);
  }
}
