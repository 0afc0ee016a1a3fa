package org.cuttle.bench.harness;

import java.util.DoubleSummaryStatistics;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.DoubleStream;
import org.openjdk.jmh.results.RunResult;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.VerboseMode;

/** Runs a class of JMH benchmarks. */
public final class Jmh {
  private Jmh() {}

  /**
   * Short runs of them all take turns, since the hardware that two cores have in common changes
   * from minute to minute.
   */
  public static void run(Class<?> benchmarks, String title, int rounds) throws RunnerException {
    Map<String, double[]> nanos = new TreeMap<>();
    for (int round = 0; round < rounds; round++) {
      OptionsBuilder options = new OptionsBuilder();
      options.include(benchmarks.getName()).verbosity(VerboseMode.SILENT).shouldFailOnError(true);
      for (RunResult result : new Runner(options.build()).run()) {
        String name =
            result.getPrimaryResult().getLabel()
                + " "
                + Objects.toString(result.getParams().getParam("count"), "");
        nanos.computeIfAbsent(name, _ -> new double[rounds])[round] =
            result.getPrimaryResult().getScore();
      }
      System.err.print(".");
    }
    System.out.printf("%n%-38s %10s %10s %10s%n", title + ", in JMH", "ns", "least", "most");
    nanos.forEach(
        (name, all) -> {
          DoubleSummaryStatistics range = DoubleStream.of(all).summaryStatistics();
          System.out.printf(
              Locale.ROOT,
              "%-38s %,10.1f %,10.1f %,10.1f%n",
              name,
              Figures.median(DoubleStream.of(all)),
              range.getMin(),
              range.getMax());
        });
  }
}
