package org.cuttle.internal.session;

import java.util.List;
import org.cuttle.Priority;
import org.cuttle.internal.frame.Header;

/**
 * The numbering of a session's streams. Each priority has one stream for each depth of request, and
 * one for replies. The stream of depth 0 also carries plain messages. The session's last two
 * streams are for signals and for requests about regions. A stream with a higher number is served
 * first in each round.
 */
public final class Streams {
  // Priorities.
  public static final int LOW = 0;
  public static final int NORMAL = 1;
  public static final int URGENT = 2;

  public static final int MAX_DEPTH = 8;

  private static final Priority[] PRIORITIES = Priority.values();
  private static final int PER_PRIORITY = MAX_DEPTH + 2;

  /**
   * The stream for signals. A receiver never keeps a signal, so this stream's credit always comes
   * back.
   */
  public static final int SIGNALS = (URGENT + 1) * PER_PRIORITY;

  /**
   * The stream for requests about published regions. They have the normal priority. The worker
   * answers each without waiting for any other call, so they count as the deepest of requests, and
   * pass all others for memory.
   */
  public static final int REGIONS = SIGNALS + 1;

  /** The number of streams. It is 32, so a set of streams just fits in the bits of an int. */
  public static final int COUNT = REGIONS + 1;

  /** Stands for the stream of a request that would be deeper than {@link #MAX_DEPTH}. */
  public static final int TOO_DEEP = -1;

  private static final int REPLIES =
      repliesBit(LOW) | repliesBit(NORMAL) | repliesBit(URGENT) | 1 << SIGNALS;

  private Streams() {}

  public static int of(int priority, int depth) {
    return depth > MAX_DEPTH ? TOO_DEEP : priority * PER_PRIORITY + MAX_DEPTH - depth;
  }

  /** Returns the stream that carries the replies to the requests on {@code stream}. */
  public static int repliesTo(int stream) {
    return of(priorityOf(stream), 0) + 1;
  }

  public static int priorityOf(int stream) {
    return stream == REGIONS ? NORMAL : Math.min(stream / PER_PRIORITY, URGENT);
  }

  /** As {@link #priorityOf}, but as the API names it. */
  public static Priority priority(int stream) {
    return PRIORITIES[priorityOf(stream)];
  }

  public static boolean isUrgent(int stream) {
    return priorityOf(stream) == URGENT;
  }

  /** Returns the depth of a stream's requests, or 0 for a stream that carries no requests. */
  public static int depthOf(int stream) {
    return carriesReplies(stream)
        ? 0
        : stream == REGIONS ? MAX_DEPTH : MAX_DEPTH - stream % PER_PRIORITY;
  }

  /**
   * Returns whether a stream carries answers, signals or the messages of calls' streams, as opposed
   * to requests and plain messages.
   */
  public static boolean carriesReplies(int stream) {
    return (REPLIES >>> stream & 1) != 0;
  }

  /** Returns whether a stream may carry a kind of message. */
  static boolean carries(int stream, int kind) {
    return kind >= lowestKind(stream) && kind <= highestKind(stream);
  }

  static int lowestKind(int stream) {
    if (carriesReplies(stream)) {
      return stream == SIGNALS ? Header.SIGNAL : Header.REPLY;
    }
    return depthOf(stream) == 0 ? Header.MESSAGE : Header.REQUEST;
  }

  static int highestKind(int stream) {
    return carriesReplies(stream) ? Header.SIGNAL : Header.REQUEST;
  }

  /** Returns the set of the streams of all priorities above that of {@code stream}. */
  static int above(int stream) {
    return (-1 << ((priorityOf(stream) + 1) * PER_PRIORITY)) & ~(1 << REGIONS);
  }

  public static String nameOf(int stream) {
    String priority = List.of("low", "normal", "urgent").get(priorityOf(stream));
    if (stream == REGIONS) {
      return "gets and puts";
    }
    if (carriesReplies(stream)) {
      return stream == SIGNALS ? "signals" : priority + " replies";
    }
    return priority
        + (depthOf(stream) == 0 ? " messages" : " requests of depth " + depthOf(stream));
  }

  private static int repliesBit(int priority) {
    return 1 << repliesTo(of(priority, 0));
  }
}
