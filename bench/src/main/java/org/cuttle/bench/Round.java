package org.cuttle.bench;

import java.util.stream.Collectors;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;

/** One measurement. Processor time and garbage are for each echo, of all that ran on this host. */
record Round(
    double rate,
    double cpuNanos,
    double garbageBytes,
    double p50Micros,
    double p99Micros,
    double p999Micros) {
  String encode() {
    return DoubleStream.of(rate, cpuNanos, garbageBytes, p50Micros, p99Micros, p999Micros)
        .mapToObj(String::valueOf)
        .collect(Collectors.joining(" "));
  }

  static Round decode(String line) {
    double[] numbers = Stream.of(line.split(" ", -1)).mapToDouble(Double::parseDouble).toArray();
    return new Round(numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], numbers[5]);
  }
}
