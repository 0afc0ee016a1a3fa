package org.cuttle.bench;

import java.util.stream.DoubleStream;

/** Statistics over rounds. */
final class Figures {
  private Figures() {}

  static double median(DoubleStream figures) {
    double[] sorted = figures.sorted().toArray();
    return (sorted[(sorted.length - 1) / 2] + sorted[sorted.length / 2]) / 2;
  }
}
