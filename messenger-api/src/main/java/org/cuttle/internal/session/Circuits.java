package org.cuttle.internal.session;

import java.util.List;
import org.cuttle.Priority;
import org.cuttle.internal.frame.Header;

/**
 * The numbering of a session's circuits. A circuit is one of the session's 32 ordered queues of
 * messages, each of which has its own flow control. Any thread may call these methods.
 *
 * <p>Each of the three priorities has one circuit for each <i>depth</i> of request, and one for
 * replies. A request that is made while another is being handled is one deeper than that other
 * request. It travels on a different circuit so that it never waits behind the requests that are
 * waiting for it. The circuit of depth 0 also carries plain messages. The session's last two
 * circuits are for signals and for requests about regions. In each round of output, a circuit with
 * a higher number is served first.
 */
public final class Circuits {
  // Priorities.
  public static final int LOW = 0;
  public static final int NORMAL = 1;
  public static final int URGENT = 2;

  public static final int MAX_DEPTH = 8;

  private static final Priority[] PRIORITIES = Priority.values();
  private static final int PER_PRIORITY = MAX_DEPTH + 2;

  /**
   * The circuit for signals. A receiver never keeps a signal, so this circuit's credit always comes
   * back.
   */
  public static final int SIGNALS = (URGENT + 1) * PER_PRIORITY;

  /**
   * The circuit for requests about published regions. They have the normal priority. The worker
   * answers each without waiting for any other call, so they count as requests of the greatest
   * depth, and get memory ahead of shallower requests.
   */
  public static final int REGIONS = SIGNALS + 1;

  /** The number of circuits. It is 32, so a set of circuits just fits in the bits of an int. */
  public static final int COUNT = REGIONS + 1;

  /** Stands for the circuit of a request that would be deeper than {@link #MAX_DEPTH}. */
  public static final int TOO_DEEP = -1;

  private static final int REPLIES =
      repliesBit(LOW) | repliesBit(NORMAL) | repliesBit(URGENT) | 1 << SIGNALS;

  private Circuits() {}

  public static int of(int priority, int depth) {
    return depth > MAX_DEPTH ? TOO_DEEP : priority * PER_PRIORITY + MAX_DEPTH - depth;
  }

  /** Returns the circuit that carries the replies to the requests on {@code circuit}. */
  public static int repliesTo(int circuit) {
    return of(priorityOf(circuit), 0) + 1;
  }

  public static int priorityOf(int circuit) {
    return circuit == REGIONS ? NORMAL : Math.min(circuit / PER_PRIORITY, URGENT);
  }

  /** As {@link #priorityOf}, but as the API names it. */
  public static Priority priority(int circuit) {
    return PRIORITIES[priorityOf(circuit)];
  }

  public static boolean isUrgent(int circuit) {
    return priorityOf(circuit) == URGENT;
  }

  /** Returns the depth of a circuit's requests, or 0 for a circuit that carries no requests. */
  public static int depthOf(int circuit) {
    return carriesReplies(circuit)
        ? 0
        : circuit == REGIONS ? MAX_DEPTH : MAX_DEPTH - circuit % PER_PRIORITY;
  }

  /**
   * Returns whether a circuit carries answers, signals or the messages of calls' streams, as
   * opposed to requests and plain messages.
   */
  public static boolean carriesReplies(int circuit) {
    return (REPLIES >>> circuit & 1) != 0;
  }

  /** Returns whether a circuit may carry a kind of message. */
  static boolean carries(int circuit, int kind) {
    return kind >= lowestKind(circuit) && kind <= highestKind(circuit);
  }

  static int lowestKind(int circuit) {
    if (carriesReplies(circuit)) {
      return circuit == SIGNALS ? Header.SIGNAL : Header.REPLY;
    }
    return depthOf(circuit) == 0 ? Header.MESSAGE : Header.REQUEST;
  }

  static int highestKind(int circuit) {
    return carriesReplies(circuit) ? Header.SIGNAL : Header.REQUEST;
  }

  /** Returns the set of the circuits of all priorities above that of {@code circuit}. */
  static int above(int circuit) {
    return (-1 << ((priorityOf(circuit) + 1) * PER_PRIORITY)) & ~(1 << REGIONS);
  }

  public static String nameOf(int circuit) {
    String priority = List.of("low", "normal", "urgent").get(priorityOf(circuit));
    if (circuit == REGIONS) {
      return "gets and puts";
    }
    if (carriesReplies(circuit)) {
      return circuit == SIGNALS ? "signals" : priority + " replies";
    }
    return priority
        + (depthOf(circuit) == 0 ? " messages" : " requests of depth " + depthOf(circuit));
  }

  private static int repliesBit(int priority) {
    return 1 << repliesTo(of(priority, 0));
  }
}
