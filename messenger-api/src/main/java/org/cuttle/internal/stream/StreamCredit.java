package org.cuttle.internal.stream;

/**
 * The flow control of one direction of a stream. Its limit is a position in the sum of its
 * messages' costs, and a message may start whenever the sum is below that. So no message is too
 * large, and the first can always be sent.
 *
 * <p>This only bounds what one reader has not read. The session's credit decides what has memory.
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
}
