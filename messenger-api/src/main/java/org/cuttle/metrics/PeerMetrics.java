package org.cuttle.metrics;

/**
 * What a messenger measures of its connections to one type of peer on one transport. It comes from
 * {@link org.cuttle.Messenger#observe}, and each method returns the current value. Any thread may
 * use it.
 */
public interface PeerMetrics {
  /**
   * Returns the peers' type, or {@code unknown} for connections that have not finished a handshake.
   * Once there are 32 types, all further types that have no policy or throttle of their own are
   * reported together as {@code other}.
   */
  String peerType();

  /** Returns the scheme of the latest link, or {@code none} before the first. */
  String transport();

  /**
   * Returns the times from sending a request to its reply or its handler's failure. Streams are
   * left out.
   */
  Histogram requestLatency();

  /** Returns the times from a request's arrival to the start of its handler. */
  Histogram queueTime();

  /** Returns how many requests have run out of time so far. */
  long timeouts();

  /** Returns how many sends have found no room so far. */
  long pushBacks();

  /** Returns how many bytes are now queued to leave, or not yet acknowledged. */
  long queuedBytes();

  /** Returns how many requests now await their replies. */
  long pendingRequests();
}
