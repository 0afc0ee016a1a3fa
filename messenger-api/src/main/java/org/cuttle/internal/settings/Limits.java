package org.cuttle.internal.settings;

import org.cuttle.internal.session.Session;

/**
 * A connection's limits, as far as one place sets them: a policy, a type of peer, or the whole
 * messenger. A limit that is not set there is 0. Immutable.
 */
public record Limits(int queueBytes, int windowBytes, int lanes) {
  public static final Limits NONE = new Limits(0, 0, 0);

  /** The queue limit stays unset, since one that nobody has chosen does not apply to requests. */
  static final Limits DEFAULTS = new Limits(0, 4 << 20, 1);

  private static final int DEFAULT_QUEUE_BYTES = 8 << 20;

  private static final int MAX_BYTES = 1 << 30;

  public int queueBytesOrDefault() {
    return queueBytes == 0 ? DEFAULT_QUEUE_BYTES : queueBytes;
  }

  public Limits withQueueLimit(int bytes) {
    Settings.checkRange("The queue limit", bytes, Session.MIN_QUEUE_BYTES, MAX_BYTES);
    return new Limits(bytes, windowBytes, lanes);
  }

  public Limits withWindow(int bytes) {
    Settings.checkRange("The window", bytes, Session.MIN_WINDOW_BYTES, MAX_BYTES);
    return new Limits(queueBytes, bytes, lanes);
  }

  public Limits withLanes(int count) {
    Settings.checkRange("The number of lanes", count, 1, 64);
    return new Limits(queueBytes, windowBytes, count);
  }

  /** Returns these limits, with each that is not set taken from {@code general}. */
  public Limits orElse(Limits general) {
    return new Limits(
        queueBytes != 0 ? queueBytes : general.queueBytes,
        windowBytes != 0 ? windowBytes : general.windowBytes,
        lanes != 0 ? lanes : general.lanes);
  }
}
