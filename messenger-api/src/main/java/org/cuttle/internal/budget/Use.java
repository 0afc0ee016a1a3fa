package org.cuttle.internal.budget;

/**
 * The purposes for which memory is taken. Each use has its own tiers in the ledger (see {@link
 * Tier}). Two purposes are separate uses only if memory that is held for one may not come back
 * until memory has been granted for the other, since in a single tier they could then deadlock.
 * When memory comes back, the waiting tiers of one depth are served in the order of these
 * constants.
 */
public enum Use {
  /** Credit for what is never kept: signals, tiny replies, and data for the caller's own buffer. */
  PASSING("data that is not kept", 8),

  /** Answers for which the caller has a place ready, so that they are sure to leave. */
  WANTED("answers that their callers have asked for", 4),

  ANSWERS("answers that wait to leave", 2),

  /** Replies and streams' messages, whether or not anybody is waiting for them yet. */
  REPLIES("received replies and streams' messages", 8),

  AWAITED("replies and streams' messages that were awaited", 8),

  /** Replies that were pulled in the strict order of their requests. */
  OLDEST("replies to the oldest requests", 2),

  /** Replies that were pulled, slowly, although an older request had no answer yet. */
  OVERDUE("replies that have waited long", 4),

  /** Only one reader at a time may take headroom for this use. */
  SOLE("replies and streams' messages that one reader awaited", 2),

  QUEUED("messages that wait to leave", 4),

  /** The objects of the streams that handlers have taken. A stream may be idle for a long time. */
  STREAMS("open streams", 8),

  RECEIVED("received messages", 2),

  /** What the application keeps in a queue of its own, until a send queue takes it. */
  RESERVED("messages that the application has yet to send", 8),

  /** What is queued before a connection's first link, while no dial has failed. */
  EARLY("messages that wait for a first link", 2),

  /** What is queued for a peer that is known to be away. Memory is never plentiful for that. */
  ABSENT("messages that wait for an absent peer", 2),

  TRANSPORT("the buffers of RDMA and shared-memory links", 4);

  final String phrase;

  /**
   * A tier of this use may take more headroom while the headroom that it has taken is no more than
   * the free memory divided by this number.
   */
  final int divisor;

  Use(String phrase, int divisor) {
    this.phrase = phrase;
    this.divisor = divisor;
  }

  /** Returns whether its memory comes back only when the peer has found memory of its own. */
  boolean awaitsThePeer() {
    return this == ANSWERS || this == QUEUED || this == RESERVED || this == EARLY || this == ABSENT;
  }

  /** Returns whether it is for what this end has chosen to send, and not for what a peer asked. */
  public boolean isOwnSending() {
    return this == QUEUED || this == RESERVED;
  }

  /**
   * Returns whether its memory may never come back, so that all of it is limited as headroom is,
   * and not only the part beyond the mark.
   */
  boolean isLasting() {
    return this == EARLY || this == ABSENT || this == TRANSPORT;
  }
}
