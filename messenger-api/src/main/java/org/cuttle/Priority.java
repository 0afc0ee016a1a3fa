package org.cuttle;

import java.util.List;
import org.cuttle.internal.session.Session;

/**
 * How soon a message goes. Order holds within a priority. A higher one passes a lower one, even
 * between the fragments of a large message, but never starves it. Immutable.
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
    return BY_LEVEL.get(Session.priorityOf(stream));
  }

  int stream() {
    return Session.streamOf(
        this == NORMAL ? Session.NORMAL : this == LOW ? Session.LOW : Session.URGENT, false);
  }
}
