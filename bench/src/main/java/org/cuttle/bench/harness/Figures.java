package org.cuttle.bench.harness;

import java.time.Duration;
import java.util.Locale;
import java.util.function.LongSupplier;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** Statistics over rounds. */
public final class Figures {
  private Figures() {}

  public static double median(DoubleStream figures) {
    double[] sorted = figures.sorted().toArray();
    return (sorted[(sorted.length - 1) / 2] + sorted[sorted.length / 2]) / 2;
  }

  /** Sleeps for a round, and returns how much a count grew in each second of it. */
  public static double rate(LongSupplier count, Duration round) throws InterruptedException {
    long before = count.getAsLong();
    long start = System.nanoTime();
    Thread.sleep(round);
    return (count.getAsLong() - before) * 1e9 / (System.nanoTime() - start);
  }

  /**
   * Returns the median of the rounds' own ratios, since noise outlasts a round, and an interval
   * that holds the true median with about 95% confidence.
   */
  public static String ratio(double[] own, double[] theirs) {
    double[] ratios =
        IntStream.range(0, Math.min(own.length, theirs.length))
            .mapToDouble(i -> own[i] / theirs[i])
            .sorted()
            .toArray();
    // The number of rounds below the true median is binomial, with a deviation of half the root.
    int low = (int) Math.max(0, (ratios.length - 1.96 * Math.sqrt(ratios.length)) / 2);
    return String.format(
        Locale.ROOT,
        "%.2f (%.2f to %.2f)",
        median(DoubleStream.of(ratios)),
        ratios[low],
        ratios[ratios.length - 1 - low]);
  }
}
