package org.cuttle.bench;

import java.time.Duration;
import java.util.function.LongSupplier;
import java.util.stream.DoubleStream;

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
}
