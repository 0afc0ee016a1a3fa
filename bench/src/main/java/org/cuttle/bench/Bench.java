package org.cuttle.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.cuttle.Address;
import org.cuttle.bench.echo.EchoComparison;
import org.cuttle.bench.echo.EchoResult;
import org.cuttle.bench.echo.Remote;
import org.cuttle.bench.echo.ScalingBenchmark;
import org.cuttle.bench.echo.Work;
import org.cuttle.bench.engine.EngineBenchmark;
import org.cuttle.bench.engine.NullDeviceBenchmark;
import org.cuttle.bench.engine.PoolBenchmark;
import org.cuttle.bench.harness.Build;
import org.cuttle.bench.harness.Jmh;
import org.cuttle.bench.ipc.IpcBenchmark;
import org.cuttle.bench.regions.RegionBenchmark;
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
    COLD("64x64/4-connections/calls/cold"),
    ECHO("64x1 64x256 4096x32 1048576x4 4194304x4"),
    LATENCY("64x1/paced"),
    THREADS("64x256/threads 64x256/requests"),
    CONNECTIONS("64x1/2-connections/turns 64x1/16-connections/turns 64x1/1000-connections"),
    TLS("64x1/tls 64x256/tls 4096x32/tls 1048576x4/tls"),
    IDLE(""),
    STREAMS(""),
    GRPC(""),
    SHM(""),
    REGIONS(""),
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
      description = "Echo work to run, such as 64x256, 4096x8/threads/tls or 64x64/calls/cold.")
  List<String> work = new ArrayList<>();

  @Option(
      names = "--quick",
      description =
          "Takes under two minutes, and gives rougher figures. Runs only the echo part, and only Cuttle and Netty on epoll, unless told otherwise.")
  boolean quick;

  @Option(
      names = "--release",
      description =
          "Also runs Cuttle "
              + Build.RELEASE_VERSION
              + ", which it builds from git, in the echoes and in the grpc, shm, regions and null_device parts.")
  boolean release;

  @Option(names = "--forks", description = "Pairs of JVMs for each contender. Default: 3.")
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
          "Where the streams, fairness and RDMA parts listen. An rdma:// address also moves the regions part there. Default: tcp://127.0.0.1:0.")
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
      forks = 1;
      rounds = Math.min(rounds, 5);
      seconds = Math.min(seconds, 0.2);
      only = only.isEmpty() ? "defaults|^Netty epoll" : only;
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
        case GRPC -> new GrpcBenchmark(release, only, forks * rounds, round()).run();
        case SHM -> new IpcBenchmark(release, only, forks * rounds, round()).run();
        case REGIONS ->
            new RegionBenchmark(Address.parse(bind), release, only, forks * rounds, round()).run();
        case URGENT -> UrgentBenchmark.run(round().multipliedBy((long) forks * rounds));
        case FAIRNESS -> new FairnessBenchmark(Address.parse(bind), forks * rounds, round()).run();
        case FANOUT -> FanOutBenchmark.run(forks * rounds, round());
        case RDMA -> {
          if (bind.startsWith("rdma:")) {
            RdmaBenchmark.run(Address.parse(bind), rounds, round());
          } else {
            System.out.printf("%nThe RDMA part is left out: it needs --bind rdma://ADDRESS:0.%n");
          }
        }
        case POOL -> Jmh.run(PoolBenchmark.class, "The pool", rounds);
        case ENGINE -> Jmh.run(EngineBenchmark.class, "The engine", rounds);
        case SCALING -> ScalingBenchmark.run(rounds, round());
        case RATIS -> RatisBenchmark.run(rounds);
        case NULL_DEVICE -> NullDeviceBenchmark.run(release, forks, rounds, round());
        default -> {
          for (String each : part.work.split(" ", -1)) {
            compare(each);
          }
        }
      }
    }
    return 0;
  }

  private Duration round() {
    return Duration.ofNanos((long) (seconds * 1e9));
  }

  /** Returns the length of each of an echo's rounds of warming up. */
  private Duration warmUp() {
    return Duration.ofMillis(quick ? 1200 : 2000);
  }

  /** Returns how long an echo's round waits for the compilers to be quiet. */
  private Duration patience() {
    return Duration.ofMillis(quick ? 0 : 2000);
  }

  private void compare(String text) throws IOException, InterruptedException {
    EchoComparison.Options options =
        new EchoComparison.Options(
            only, release, forks, rounds, round(), warmUp(), patience(), remote);
    EchoResult result = new EchoComparison(Work.parse(text), options).run();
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
