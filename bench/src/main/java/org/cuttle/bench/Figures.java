package org.cuttle.bench;

import java.time.Duration;
import java.util.Locale;
import java.util.function.LongSupplier;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** Statistics over rounds. */
final class Figures {
  private Figures() {}

  static double median(DoubleStream figures) {
    double[] sorted = figures.sorted().toArray();
    return (sorted[(sorted.length - 1) / 2] + sorted[sorted.length / 2]) / 2;
  }

  /** Sleeps for a round, and returns how much a count grew in each second of it. */
  static double rate(LongSupplier count, Duration round) throws InterruptedException {
    long before = count.getAsLong();
    long start = System.nanoTime();
    Thread.sleep(round);
    return (count.getAsLong() - before) * 1e9 / (System.nanoTime() - start);
  }

  /**
   * Returns the median of the rounds' own ratios, since noise outlasts a round, and the rounds won.
   */
  static String ratio(double[] own, double[] theirs) {
    double[] ratios =
        IntStream.range(0, Math.min(own.length, theirs.length))
            .mapToDouble(i -> own[i] / theirs[i])
            .toArray();
    return String.format(
        Locale.ROOT,
        "%.2f (%d/%d)",
        median(DoubleStream.of(ratios)),
        DoubleStream.of(ratios).filter(each -> each > 1).count(),
        ratios.length);
  }
}
