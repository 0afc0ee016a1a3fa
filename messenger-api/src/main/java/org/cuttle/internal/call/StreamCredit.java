package org.cuttle.internal.call;

/**
 * The flow control of one direction of a stream. Its limit is a position in the sum of its
 * messages' costs.
 *
 * <p>The first limit is small and exact, so a stream that is never read holds next to nothing. A
 * reader raises it, and from then on the last message may pass it, so that no message is too large.
 */
final class StreamCredit {
  static final long FIRST_LIMIT = 16 * 1024;

  /**
   * What a message costs beyond its bytes, which is about what its objects take at the receiver.
   */
  private static final int OVERHEAD_BYTES = 512;

  private StreamCredit() {}

  static long costOf(int payloadBytes) {
    return (long) OVERHEAD_BYTES + payloadBytes;
  }

  static boolean allows(long position, long cost, long limit) {
    return limit > FIRST_LIMIT ? position < limit : position + cost <= limit;
  }
}
