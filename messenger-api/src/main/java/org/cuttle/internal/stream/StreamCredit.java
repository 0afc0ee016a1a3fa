package org.cuttle.internal.stream;

/**
 * The constants and the cost function for the flow control of one direction of a stream. Each
 * message has a cost, and the receiver grants a limit on the sum of the costs so far. A message may
 * start whenever the sum of the earlier messages is below that limit. So no message is too large,
 * and the first can always be sent.
 *
 * <p>This credit only bounds how much one reader may have unread. Whether there is memory for a
 * message is decided separately, by the credit of the circuit that carries the message.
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
