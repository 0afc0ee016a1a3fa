package org.cuttle.bench;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;
import java.util.stream.DoubleStream;
import org.cuttle.bench.GrpcProcess.Calls;
import org.cuttle.bench.GrpcProcess.Threads;
import org.cuttle.bench.harness.Build;
import org.cuttle.bench.harness.Dialogue;
import org.cuttle.bench.harness.Figures;
import org.cuttle.bench.harness.Jvm;

/**
 * Compares gRPC's Netty transport with Cuttle, on one protobuf service that has the same stubs and
 * executors on both. Each server and each client is a {@link GrpcProcess}. It then compares the two
 * under Arrow Flight, with {@link FlightProcess}.
 */
final class GrpcBenchmark {
  private static final Duration WARM_UP = Duration.ofMillis(500);
  private static final int MAX_WARM_UPS = 60;
  private static final int QUIET_WARM_UPS = 3;

  private record Pair(Dialogue server, Dialogue client) {
    static Pair start(Build build, String transport, Threads threads) throws IOException {
      Dialogue server = Jvm.start(build, GrpcProcess.class, transport, threads);
      return new Pair(
          server, Jvm.start(build, GrpcProcess.class, transport, threads, server.ask("port")));
    }

    static Pair startFlight(String transport) throws IOException {
      Dialogue server = Jvm.start(FlightProcess.class, transport);
      return new Pair(server, Jvm.start(FlightProcess.class, transport, server.ask("port")));
    }

    double rate(Calls calls, Duration round) {
      return client.askNumbers(calls, round.toNanos())[0];
    }

    /**
     * Runs until the compilers have next to nothing to do. Netty's path is long, and takes a while.
     */
    void warmUp(Calls calls) {
      for (int i = 0, quiet = 0; i < MAX_WARM_UPS && quiet < QUIET_WARM_UPS; i++) {
        var _ = rate(calls, WARM_UP);
        quiet = Dialogue.areQuiet(server, client) ? quiet + 1 : 0;
      }
    }

    void close() {
      client.close();
      server.close();
    }
  }

  private final boolean release;
  private final Pattern only;
  private final int rounds;
  private final Duration round;

  /** Prepares to run the loads in whose names {@code only} is found. */
  GrpcBenchmark(boolean release, String only, int rounds, Duration round) {
    this.release = release;
    this.only = Pattern.compile(only);
    this.rounds = rounds;
    this.round = round;
  }

  void run() throws IOException {
    System.out.printf("%n%-44s %10s %10s  %s%n", "gRPC, a second", "Netty", "Cuttle", "ratio");
    for (Threads threads : Threads.values()) {
      List<Pair> pairs = new ArrayList<>();
      try {
        pairs.add(Pair.start(Build.CURRENT, "netty", threads));
        pairs.add(Pair.start(Build.CURRENT, "cuttle", threads));
        if (release) {
          pairs.add(Pair.start(Build.RELEASE, "cuttle", threads));
        }
        for (Calls calls : Calls.values()) {
          compare(calls.title + ", " + threads.title, calls, pairs);
        }
      } finally {
        pairs.forEach(Pair::close);
      }
    }
    for (String transport : List.of("tcp", "shm")) {
      List<Pair> pairs = new ArrayList<>();
      try {
        pairs.add(Pair.startFlight("netty"));
        pairs.add(Pair.startFlight(transport));
        compare("Flight DoGet of 4 MiB, on " + transport, Calls.STREAM, pairs);
      } finally {
        pairs.forEach(Pair::close);
      }
    }
  }

  private void compare(String name, Calls calls, List<Pair> pairs) {
    if (!only.matcher(name).find()) {
      return;
    }
    pairs.forEach(pair -> pair.warmUp(calls));
    double[][] rates = new double[pairs.size()][rounds];
    for (int i = 0; i < rounds; i++) {
      for (int pair = 0; pair < pairs.size(); pair++) {
        rates[pair][i] = pairs.get(pair).rate(calls, round);
      }
    }
    System.out.printf(
        Locale.ROOT,
        "%-44s %,10.0f %,10.0f  %s%s%n",
        name,
        Figures.median(DoubleStream.of(rates[0])),
        Figures.median(DoubleStream.of(rates[1])),
        Figures.ratio(rates[1], rates[0]),
        pairs.size() > 2 ? ", release " + Figures.ratio(rates[1], rates[2]) : "");
  }
}
