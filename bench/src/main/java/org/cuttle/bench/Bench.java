package org.cuttle.bench;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.cuttle.Address;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The command line of the benchmarks. */
@Command(name = "cuttle bench", description = "Measures Cuttle beside its peers, in one run.")
public final class Bench implements Callable<Integer> {
  enum Part {
    POOL,
    ECHO,
    TLS,
    URGENT,
    FAIRNESS,
    FANOUT
  }

  @Parameters(paramLabel = "PART", description = "Any of: ${COMPLETION-CANDIDATES}. Default: all.")
  List<Part> parts = new ArrayList<>();

  @Option(names = "--rounds", description = "Rounds for each contender. Default: 15.")
  int rounds = 15;

  @Option(names = "--seconds", description = "The length of a round. Default: 0.3.")
  double seconds = 0.3;

  @Option(names = "--work", split = ",", description = "Echo work, such as 64x256. Default: all.")
  List<String> work = new ArrayList<>();

  @Option(
      names = "--only",
      description = "Runs only the contenders whose names match this pattern.")
  String only = "";

  @Option(
      names = "--bind",
      paramLabel = "URI",
      description = "Where Cuttle listens. Default: tcp://127.0.0.1:0.")
  String bind = "tcp://127.0.0.1:0";

  @Option(
      names = {"-h", "--help"},
      usageHelp = true,
      description = "Shows this help.")
  boolean help;

  public static void main(String[] args) {
    System.exit(
        new CommandLine(new Bench()).setCaseInsensitiveEnumValuesAllowed(true).execute(args));
  }

  @Override
  public Integer call() throws Exception {
    Duration round = Duration.ofNanos((long) (seconds * 1e9));
    for (Part part : parts.isEmpty() ? List.of(Part.values()) : parts) {
      switch (part) {
        case POOL -> PoolBenchmark.run();
        case FANOUT -> FanOutBenchmark.run(rounds, round);
        case ECHO, TLS -> {
          for (Work each : work.isEmpty() ? Work.USUAL : work.stream().map(Work::parse).toList()) {
            new EchoComparison(part == Part.TLS ? each.withTls() : each, only).run(rounds, round);
          }
        }
        case FAIRNESS -> new FairnessBenchmark(Address.parse(bind), rounds, round).run();
        case URGENT -> UrgentBenchmark.run(round.multipliedBy(rounds));
      }
    }
    return 0;
  }
}
