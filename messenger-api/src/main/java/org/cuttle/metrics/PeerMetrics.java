package org.cuttle.metrics;

/**
 * What a messenger measures of its connections to one type of peer on one transport. The values are
 * live. Any thread may use it.
 */
public interface PeerMetrics {
  /**
   * Returns the type, or {@code unknown} before a handshake. Beyond 32 types, those that have no
   * policy or throttle are all {@code other}.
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

  /** A total: requests that ran out of time. */
  long timeouts();

  /** A total: sends that found no room. */
  long pushBacks();

  /** A level: bytes that are queued to leave, or not yet acknowledged. */
  long queuedBytes();

  /** A level: requests that await their replies. */
  long pendingRequests();
}
