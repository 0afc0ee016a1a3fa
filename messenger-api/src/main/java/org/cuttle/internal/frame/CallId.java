package org.cuttle.internal.frame;

/**
 * The layout of a request's id. Its low bits number the request, and the rest say what kind of call
 * it is and how long its caller will wait. Any thread may call these methods.
 */
public final class CallId {
  /** Flag, in STREAM and SIGNAL: it comes from the end that made the request. */
  public static final long FROM_CALLER = 1L << 41;

  /** Flag: the request opens a stream. */
  public static final long OPENS_STREAM = 1L << 42;

  /** Flag: the request fails fast. It is taken off before the request is queued, and never sent. */
  public static final long FAILS_FAST = 1L << 43;

  /** What {@link #nanosOf} returns for a request with no deadline. */
  public static final long UNLIMITED_NANOS = 1L << 54;

  private static final int TIME_SHIFT = 44;
  private static final int MANTISSA_BITS = 15;
  private static final int UNIT_SHIFT = 10;

  private CallId() {}

  public static long numberOf(long id) {
    return id & (FROM_CALLER - 1);
  }

  /** Returns what tells a call from all others of its session, whichever end made them. */
  public static long keyOf(long id) {
    return id & (2 * FROM_CALLER - 1);
  }

  public static boolean has(long id, long flag) {
    return (id & flag) != 0;
  }

  /**
   * Returns the id with another time, which is rounded down by less than 0.01%, or else up to a
   * microsecond.
   */
  public static long withNanos(long id, long nanos) {
    long units = Math.max(1, nanos >> UNIT_SHIFT);
    int exponent = Math.max(0, Long.SIZE - Long.numberOfLeadingZeros(units) - MANTISSA_BITS);
    long time = nanos >= UNLIMITED_NANOS ? 0 : (long) exponent << MANTISSA_BITS | units >> exponent;
    return time << TIME_SHIFT | (id & ((1L << TIME_SHIFT) - 1));
  }

  /** Returns how long the caller would still wait when the request left. */
  public static long nanosOf(long id) {
    long time = id >>> TIME_SHIFT;
    long mantissa = time & ((1 << MANTISSA_BITS) - 1);
    return time == 0
        ? UNLIMITED_NANOS
        : Math.min(UNLIMITED_NANOS, mantissa << ((time >>> MANTISSA_BITS) + UNIT_SHIFT));
  }
}
