package org.cuttle.internal.frame;

/**
 * The types of SIGNAL frame. A signal is a small control message about a call, a region or the
 * whole session, and is never given to the application. Its front is an id, which is usually a
 * call's, and one number. A signal of an unknown type is ignored. Any thread may call these
 * methods.
 */
public final class CallSignal {
  /** The caller has given up. */
  public static final int CANCEL = 1;

  /**
   * The number is the stream's new limit. The handler's first one also says that it has accepted
   * the stream.
   */
  public static final int CREDIT = 2;

  /**
   * This end has sent its last message on the stream. From the handler, it is also the call's
   * answer.
   */
  public static final int FINISH = 3;

  /** This end takes no new calls. */
  public static final int DRAIN = 4;

  /** Answers DRAIN, once none of this end's calls is waiting. */
  public static final int DRAINED = 5;

  /**
   * This end has no memory in which to queue the call's next message. The number is one that {@link
   * #askFor} makes, or 0 to withdraw an ASK.
   */
  public static final int ASK = 6;

  /**
   * Answers ASK. The number is the ASK's if this end has a place for the message, and 0 if the call
   * is over.
   */
  public static final int WANT = 7;

  /** This end has revoked the region with that number, and the peer must stop using its key. */
  public static final int REVOKE = 8;

  /** Answers REVOKE, once nothing that was begun with the key is under way. */
  public static final int REVOKED = 9;

  private CallSignal() {}

  /** Returns an ASK's number, for a message that follows so many others of its stream. */
  public static long askFor(int bytes, int earlierMessages) {
    return (long) earlierMessages << Integer.SIZE | bytes;
  }

  public static int bytesOf(long ask) {
    return (int) ask;
  }

  public static int earlierMessagesOf(long ask) {
    return (int) (ask >> Integer.SIZE);
  }
}
