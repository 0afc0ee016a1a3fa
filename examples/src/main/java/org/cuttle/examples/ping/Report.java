package org.cuttle.examples.ping;

import java.util.Locale;
import org.HdrHistogram.Histogram;
import org.cuttle.examples.options.Size;

/** The results of a finished ping, in one form for people and in another for scripts. */
record Report(PingOptions options, Pinger pinger, long reconnects) {
  private static final int BAR_WIDTH = 40;

  String json() {
    Tally tally = pinger.tally;
    return String.format(
        Locale.ROOT,
        "{\"transport\":\"%s\",\"sent\":%d,\"received\":%d,\"lost\":%d,\"duplicated\":%d,"
            + "\"reordered\":%d,\"corrupt\":%d,\"reconnects\":%d,\"messagesPerSecond\":%.1f,"
            + "\"p50Micros\":%.1f,\"p99Micros\":%.1f}",
        pinger.transport,
        tally.sent,
        tally.received,
        tally.lost(),
        tally.duplicated,
        tally.reordered,
        tally.corrupt,
        reconnects,
        pinger.messagesPerSecond(),
        micros(50),
        micros(99));
  }

  String text() {
    Tally tally = pinger.tally;
    return String.format(
            Locale.ROOT,
            """
            %s, %s x %d in flight
              messages    %,d sent, %,d received
              faults      %d lost, %d duplicated, %d reordered, %d corrupt, %d reconnects
              rate        %,.0f round trips a second
              bandwidth   %,.1f MiB/s each way
              round trip  p50 %,.1f us, p99 %,.1f us, p99.9 %,.1f us, max %,.1f us

            """,
            pinger.transport,
            Size.format(options.size),
            options.window,
            tally.sent,
            tally.received,
            tally.lost(),
            tally.duplicated,
            tally.reordered,
            tally.corrupt,
            reconnects,
            pinger.messagesPerSecond(),
            pinger.messagesPerSecond() * options.size / (1 << 20),
            micros(50),
            micros(99),
            micros(99.9),
            micros(100))
        + histogram();
  }

  /** One bar for each doubling of the round trip, as far as 99.99% of the messages. */
  private String histogram() {
    Histogram latency = pinger.latency;
    StringBuilder out = new StringBuilder();
    long counted = 0;
    for (long micros = 1; counted < latency.getTotalCount() * 0.9999; micros *= 2) {
      long upToHere = latency.getCountBetweenValues(0, micros * 1000);
      double fraction = (double) (upToHere - counted) / latency.getTotalCount();
      counted = upToHere;
      if (counted > 0) {
        String bar = "#".repeat((int) Math.ceil(fraction * BAR_WIDTH));
        out.append(
            String.format(Locale.ROOT, "  <= %,9d us %6.2f%% %s%n", micros, fraction * 100, bar));
      }
    }
    return out.toString();
  }

  private double micros(double percentile) {
    return pinger.latency.getValueAtPercentile(percentile) / 1000.0;
  }
}
