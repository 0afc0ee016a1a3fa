package org.cuttle.rdma;

/**
 * What things cost in simulated time. A processor's work costs nothing.
 *
 * @param latencyNanos half a round trip
 * @param requestNanos what the device spends on each request of one queue pair
 * @param bindNanos what it spends instead on binding or shutting a memory window
 * @param backgroundNanos how long a registration takes, or the making of a queue group
 */
public record Timing(
    long latencyNanos,
    double gigabitsPerSecond,
    long requestNanos,
    long bindNanos,
    long backgroundNanos) {
  public static final Timing INSTANT = new Timing(0, Double.POSITIVE_INFINITY, 0, 0, 0);

  static final int MTU = 4096;

  /** RoCE v2 over IPv4, with Ethernet's preamble and gap. */
  private static final int PACKET_OVERHEAD = 82;

  /**
   * The costs are guesses: ten million requests a second on a queue pair, and half a microsecond
   * for a binding.
   */
  public static Timing of(long roundTripNanos, double gigabitsPerSecond) {
    return new Timing(roundTripNanos / 2, gigabitsPerSecond, 100, 500, 2_000_000);
  }

  long wireNanos(int bytes) {
    return (long)
        Math.ceil(
            8.0
                * (bytes + PACKET_OVERHEAD * Math.max(1, Math.ceilDiv(bytes, MTU)))
                / gigabitsPerSecond);
  }
}
