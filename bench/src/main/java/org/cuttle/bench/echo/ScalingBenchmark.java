package org.cuttle.bench.echo;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.DoubleStream;
import org.cuttle.bench.harness.Figures;

/**
 * Measures how Cuttle scales. A usual load takes turns with one that has ten times the message
 * size, the messages in flight or the connections. Netty and the floor ({@link FloorEcho}) run too,
 * to show how much of a slowdown comes from the processor's caches alone.
 */
public final class ScalingBenchmark {
  private static final Duration WARM_UP = Duration.ofSeconds(4);
  private static final Duration PATIENCE = Duration.ofSeconds(2);
  private static final List<Contender> CONTENDERS =
      List.of(Contender.CUTTLE, Contender.NETTY_EPOLL, Contender.FLOOR_SPINNING);

  private ScalingBenchmark() {}

  public static void run(int rounds, Duration length) throws IOException, InterruptedException {
    System.out.printf(
        "%n%-46s %8s %8s %8s %18s%n",
        "Ten times the work: times as long", "Cuttle", "Netty", "floor", "peak MiB resident");
    compare("64x256", "640x256", rounds, length);
    compare("4096x32", "40960x32", rounds, length);
    compare("1048576x4", "10485760x4", rounds, length);
    compare("64x256", "64x2560", rounds, length);
    compare("4096x32", "4096x320", rounds, length);
    compare("64x1", "64x1/10-connections", rounds, length);
    compare("64x1/10-connections", "64x1/100-connections", rounds, length);
    compare("64x1/100-connections", "64x1/1000-connections", rounds, length);
  }

  /** The time is that of one echo of everything in flight. */
  private static void compare(String usual, String larger, int rounds, Duration length)
      throws IOException, InterruptedException {
    List<Work> works = List.of(Work.parse(usual), Work.parse(larger));
    List<EchoPair> pairs = new ArrayList<>();
    try {
      for (Contender contender : CONTENDERS) {
        for (Work work : works) {
          pairs.add(new EchoPair(contender, work, null));
          pairs.getLast().warmUp(WARM_UP);
        }
      }
      double[][] ratios = new double[CONTENDERS.size()][rounds];
      for (int round = 0; round < rounds; round++) {
        for (int i = 0; i < ratios.length; i++) {
          ratios[i][round] =
              seconds(pairs.get(2 * i + 1), works.get(1), length)
                  / seconds(pairs.get(2 * i), works.get(0), length);
        }
      }
      System.out.printf("%-46s", usual + " to " + larger);
      for (double[] each : ratios) {
        System.out.printf(Locale.ROOT, " %8.1f", Figures.median(DoubleStream.of(each)));
      }
      System.out.printf(
          Locale.ROOT, " %10d to %4d%n", pairs.get(0).peakMib(), pairs.get(1).peakMib());
    } finally {
      pairs.forEach(EchoPair::close);
    }
  }

  private static double seconds(EchoPair pair, Work work, Duration round)
      throws InterruptedException {
    return (double) work.window() * work.connections() / pair.playWhenQuiet(PATIENCE, round).rate();
  }
}
