package org.cuttle.bench;

import java.util.stream.Stream;

/** One measurement. Processor time and garbage are of both ends together, for each echo. */
record Round(double rate, double cpuNanos, double garbageBytes) {
  String encode() {
    return rate + " " + cpuNanos + " " + garbageBytes;
  }

  static Round decode(String line) {
    double[] numbers = Stream.of(line.split(" ", -1)).mapToDouble(Double::parseDouble).toArray();
    return new Round(numbers[0], numbers[1], numbers[2]);
  }
}
