package org.cuttle.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.cuttle.Address;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The command line of the benchmarks. */
@Command(name = "cuttle bench", description = "Measures Cuttle beside its peers, in one run.")
public final class Bench implements Callable<Integer> {
  enum Part {
    CALLS("64x64/4-connections/calls 4096x64/4-connections/calls 64x1/polled"),
    ECHO("64x1 64x256 4096x32 1048576x4 4194304x4"),
    LATENCY("64x1/paced"),
    THREADS("64x256/threads 64x256/requests"),
    CONNECTIONS("64x1/2-connections/turns 64x1/16-connections/turns 64x1/1000-connections"),
    TLS("64x1/tls 64x256/tls 4096x32/tls 1048576x4/tls"),
    IDLE(""),
    STREAMS(""),
    GRPC(""),
    SHM(""),
    URGENT(""),
    FAIRNESS(""),
    FANOUT(""),
    POOL(""),
    ENGINE(""),
    RATIS(""),
    NULL_DEVICE(""),
    SCALING(""),
    RDMA("");

    private final String work;

    Part(String work) {
      this.work = work;
    }
  }

  @Parameters(paramLabel = "PART", description = "Any of: ${COMPLETION-CANDIDATES}. Default: all.")
  List<Part> parts = new ArrayList<>();

  @Option(
      names = "--work",
      split = ",",
      description = "Echo work to run, such as 64x256 or 4096x8/threads/tls.")
  List<String> work = new ArrayList<>();

  @Option(
      names = "--quick",
      description = "Runs only the echo part, and only Cuttle and Netty, unless told otherwise.")
  boolean quick;

  @Option(names = "--forks", description = "JVMs for each contender. Default: 3.")
  int forks = 3;

  @Option(names = "--rounds", description = "Rounds in each. Default: 9.")
  int rounds = 9;

  @Option(names = "--seconds", description = "The length of a round. Default: 0.3.")
  double seconds = 0.3;

  @Option(
      names = "--only",
      description = "Runs only the contenders whose names match this pattern.")
  String only = "";

  @Option(
      names = "--out",
      paramLabel = "DIR",
      description = "Writes the echoes' results there, as JSON and as SVG charts.")
  @Nullable Path out;

  @Option(
      names = "--serve",
      paramLabel = "HOST:PORT",
      description = "Runs the servers for another host, for anyone who asks.")
  @Nullable String serve;

  @Option(
      names = "--remote",
      paramLabel = "HOST:PORT",
      description = "Echoes off the host that has --serve.")
  @Nullable String remote;

  @Option(
      names = "--bind",
      paramLabel = "URI",
      description =
          "Where the streams, fairness and RDMA parts listen. Default: tcp://127.0.0.1:0.")
  String bind = "tcp://127.0.0.1:0";

  @Option(
      names = {"-h", "--help"},
      usageHelp = true,
      description = "Shows this help.")
  boolean help;

  private final List<String> json = new ArrayList<>();

  public static void main(String[] args) {
    System.exit(
        new CommandLine(new Bench()).setCaseInsensitiveEnumValuesAllowed(true).execute(args));
  }

  @Override
  public Integer call() throws Exception {
    if (serve != null) {
      Remote.serve(Address.parse(serve));
    }
    if (quick) {
      forks = Math.min(forks, 2);
      rounds = Math.min(rounds, 7);
      only = only.isEmpty() ? "defaults|^Netty" : only;
    }
    for (String each : work) {
      compare(each);
    }
    for (Part part :
        !parts.isEmpty() || !work.isEmpty()
            ? parts
            : quick ? List.of(Part.ECHO) : List.of(Part.values())) {
      switch (part) {
        case IDLE -> IdleBenchmark.run(forks * rounds, round());
        case STREAMS -> StreamBenchmark.run(Address.parse(bind), forks * rounds, round());
        case GRPC -> new GrpcBenchmark(only, forks * rounds, round()).run();
        case SHM -> new IpcBenchmark(only, forks * rounds, round()).run();
        case URGENT -> UrgentBenchmark.run(round().multipliedBy((long) forks * rounds));
        case FAIRNESS -> new FairnessBenchmark(Address.parse(bind), forks * rounds, round()).run();
        case FANOUT -> FanOutBenchmark.run(forks * rounds, round());
        case RDMA -> {
          if (bind.startsWith("rdma:")) {
            new RdmaBenchmark(Address.parse(bind), rounds, round()).run();
          } else {
            System.out.printf("%nThe RDMA part is left out: it needs --bind rdma://ADDRESS:0.%n");
          }
        }
        case POOL -> Jmh.run(PoolBenchmark.class, "The pool", rounds);
        case ENGINE -> Jmh.run(EngineBenchmark.class, "The engine", rounds);
        case SCALING -> ScalingBenchmark.run(rounds, round());
        case RATIS -> RatisBenchmark.run(rounds);
        case NULL_DEVICE -> NullDeviceBenchmark.run(rounds, round());
        default -> {
          for (String each : part.work.split(" ", -1)) {
            compare(each);
          }
        }
      }
    }
    return 0;
  }

  Duration round() {
    return Duration.ofNanos((long) (seconds * 1e9));
  }

  private void compare(String text) throws IOException {
    EchoResult result = new EchoComparison(Work.parse(text), this).run();
    System.out.print(result.table());
    if (out != null) {
      json.add(result.json());
      Files.writeString(
          Files.createDirectories(out).resolve("results.json"),
          "[\n" + String.join(",\n", json) + "\n]\n");
      Files.writeString(out.resolve(text.replace('/', '-') + ".svg"), result.svg());
    }
  }
}
