package org.cuttle.bench;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;
import java.util.stream.DoubleStream;

/**
 * Cuttle at a usual load and at ten times its size, window or connections, taking turns. Netty and
 * the floor show what the caches alone do.
 */
final class ScalingBenchmark {
  private static final int WARM_UPS = 2;
  private static final List<Contender> CONTENDERS =
      List.of(Contender.CUTTLE, Contender.NETTY_EPOLL, Contender.FLOOR_SPINNING);

  private ScalingBenchmark() {}

  static void run(int rounds, Duration length) throws IOException {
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
      throws IOException {
    List<Work> works = List.of(Work.parse(usual), Work.parse(larger));
    List<Process> jvms = new ArrayList<>();
    try {
      for (Contender contender : CONTENDERS) {
        for (Work work : works) {
          jvms.add(Jvm.start(EchoProcess.class, List.of(contender.name(), work.toString())));
        }
      }
      double[][] ratios = new double[CONTENDERS.size()][rounds];
      for (int round = -WARM_UPS; round < rounds; round++) {
        Duration time = round < 0 ? Duration.ofSeconds(1) : length;
        for (int i = 0; i < ratios.length; i++) {
          ratios[i][Math.max(0, round)] =
              seconds(jvms.get(2 * i + 1), works.get(1), time)
                  / seconds(jvms.get(2 * i), works.get(0), time);
        }
      }
      System.out.printf("%-46s", usual + " to " + larger);
      for (double[] each : ratios) {
        System.out.printf(Locale.ROOT, " %8.1f", Figures.median(DoubleStream.of(each)));
      }
      System.out.printf(Locale.ROOT, " %10d to %4d%n", peakMib(jvms.get(0)), peakMib(jvms.get(1)));
    } finally {
      jvms.forEach(Process::destroy);
    }
  }

  private static double seconds(Process jvm, Work work, Duration round) throws IOException {
    return (double) work.window()
        * work.connections()
        / Round.decode(requireNonNull(Jvm.ask(jvm, round.toNanos()))).rate();
  }

  private static long peakMib(Process jvm) throws IOException {
    return Pattern.compile("VmHWM:\\s+(\\d+)")
        .matcher(Files.readString(Path.of("/proc/" + jvm.pid() + "/status")))
        .results()
        .mapToLong(kib -> Long.parseLong(kib.group(1)) / 1024)
        .sum();
  }
}
