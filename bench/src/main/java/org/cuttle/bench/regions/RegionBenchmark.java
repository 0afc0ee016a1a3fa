package org.cuttle.bench.regions;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.DoubleStream;
import org.cuttle.Address;
import org.cuttle.bench.harness.Build;
import org.cuttle.bench.harness.Dialogue;
import org.cuttle.bench.harness.Figures;
import org.cuttle.bench.harness.Jvm;
import org.cuttle.bench.ipc.IpcProcess;
import org.cuttle.bench.ipc.Ucx;
import org.cuttle.bench.regions.RegionClient.Method;
import org.cuttle.examples.fabric.Perftest;
import org.cuttle.examples.options.Size;

/**
 * Measures how fast a client fetches batches of 64 scattered blocks from their owner, which is
 * another process. The methods that one table of results compares take turns, round by round.
 */
public final class RegionBenchmark {
  private static final int KIB = 1024;
  private static final int MIB = 1024 * KIB;
  private static final int WARM_UPS = 10;
  private static final Duration WARM_UP = Duration.ofSeconds(1);

  private interface Contender {
    /** Runs for about that long, and returns the bytes a second. */
    double measure(long nanos) throws IOException, InterruptedException;
  }

  private final Address bind;
  private final boolean release;
  private final Pattern only;
  private final int rounds;
  private final Duration round;
  private final List<Dialogue> processes = new ArrayList<>();

  /** Prepares to print the tables in whose titles {@code only} is found. */
  public RegionBenchmark(Address bind, boolean release, String only, int rounds, Duration round) {
    this.bind = bind;
    this.release = release;
    this.only = Pattern.compile(only);
    this.rounds = rounds;
    this.round = round;
  }

  public void run() throws IOException, InterruptedException {
    try {
      if (bind.scheme().equals("rdma")) {
        onRdma();
        return;
      }
      if (only.matcher("one host").find()) {
        onOneHost();
      }
      if (only.matcher("TCP").find()) {
        onTcp();
      }
    } finally {
      processes.forEach(Dialogue::close);
    }
  }

  private void onOneHost() throws IOException, InterruptedException {
    Map<String, Contender> gets = new LinkedHashMap<>();
    for (int lanes = 1; lanes <= 2; lanes++) {
      for (int size : new int[] {64 * KIB, 256 * KIB, MIB}) {
        gets.put(
            Size.format(size) + (lanes == 1 ? " blocks" : ", two lanes"),
            by(Method.CHECKED_GET, client("shm://127.0.0.1:0", size, lanes)));
      }
    }
    Map<String, Contender> peers = new LinkedHashMap<>();
    Dialogue messages =
        keep(
            Jvm.start(
                release ? Build.RELEASE : Build.CURRENT, IpcProcess.class, "shm", MIB, false));
    peers.put(
        (release ? Build.RELEASE_VERSION + "'s" : "Cuttle's") + " 1 MiB messages",
        nanos -> MIB * messages.askNumbers(nanos)[0]);
    if (Ucx.isInstalled()) {
      peers.put("UCX's 1 MiB messages", nanos -> MIB * Ucx.rate(MIB, false, nanos / 100_000));
    } else {
      System.out.println("UCX is left out: install ucx-utils.");
    }
    compare("Checked gets on one host", gets, peers);
  }

  private void onTcp() throws IOException, InterruptedException {
    Dialogue client = client("tcp://127.0.0.1:0", 4 * KIB, 1);
    compare(
        "Gets on TCP",
        Map.of("4 KiB blocks", by(Method.GET, client)),
        Map.of("a request for each", by(Method.REQUESTS, client)));
  }

  private void onRdma() throws IOException, InterruptedException {
    int size = 64 * KIB;
    Dialogue client = client(bind.toString(), size, 1);
    Perftest perftest = new Perftest(Perftest.Program.IB_READ_BW, size, 1000);
    compare(
        "Gets on RDMA",
        Map.of("64 KiB blocks", by(Method.GET, client)),
        Map.of("ib_read_bw", _ -> 1e6 * size * perftest.runBothEnds(bind.host())));
    double[] last = client.askNumbers(Method.GET, round.toNanos());
    System.out.printf(
        Locale.ROOT,
        "In a round of gets, the owner made %.0f work requests and %.0f handler calls%n",
        last[1],
        last[2]);
  }

  private void compare(String title, Map<String, Contender> own, Map<String, Contender> peers)
      throws IOException, InterruptedException {
    Map<String, Contender> all = new LinkedHashMap<>(own);
    all.putAll(peers);
    Map<String, double[]> rates = new LinkedHashMap<>();
    for (int i = -WARM_UPS; i < rounds; i++) {
      for (Map.Entry<String, Contender> each : all.entrySet()) {
        rates.computeIfAbsent(each.getKey(), _ -> new double[rounds])[Math.max(0, i)] =
            each.getValue().measure((i < 0 ? WARM_UP : round).toNanos());
      }
    }
    System.out.printf("%n%-26s %10s", title, "MiB/s");
    peers.keySet().forEach(peer -> System.out.printf("  %-32s", "against " + peer));
    rates.forEach(
        (name, figures) -> {
          System.out.printf(
              Locale.ROOT, "%n%-26s %,10.1f", name, Figures.median(DoubleStream.of(figures)) / MIB);
          for (String peer : own.containsKey(name) ? peers.keySet() : List.<String>of()) {
            System.out.printf("  %-32s", Figures.ratio(figures, requireNonNull(rates.get(peer))));
          }
        });
    System.out.println();
  }

  private Dialogue client(String address, int blockBytes, int lanes) throws IOException {
    return keep(Jvm.start(RegionClient.class, address, blockBytes, lanes));
  }

  private Dialogue keep(Dialogue process) {
    processes.add(process);
    return process;
  }

  private static Contender by(Method method, Dialogue client) {
    return nanos -> client.askNumbers(method, nanos)[0];
  }
}
