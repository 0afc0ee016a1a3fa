package org.cuttle.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.DoubleStream;
import org.apache.ratis.util.FileUtils;
import org.apache.ratis.util.NetUtils;
import org.cuttle.bench.harness.Dialogue;
import org.cuttle.bench.harness.Figures;
import org.cuttle.bench.harness.Jvm;

/**
 * Measures how fast Apache Ratis commits writes on each transport. Each transport gets four JVMs:
 * one for each of three servers, and one for their clients. Every round has a new cluster in those
 * JVMs. Only the benchmark's main thread uses this class.
 */
public final class RatisBenchmark {
  private static final List<String> TRANSPORTS = List.of("Cuttle", "gRPC", "Netty");
  private static final int SERVERS = 3;
  private static final Path MEMORY_DISK = Path.of("/dev/shm");

  private RatisBenchmark() {}

  static void run(int rounds) throws IOException {
    List<Dialogue> jvms = new ArrayList<>();
    try {
      for (String transport : TRANSPORTS) {
        for (int i = 0; i <= SERVERS; i++) {
          jvms.add(Jvm.start(RatisProcess.class, transport));
        }
      }
      System.out.printf(
          "%n%-26s %10s %10s %10s  %s%n",
          "Ratis commits a second", "Cuttle", "gRPC", "Netty", "ratios");
      compare(jvms, 4096, 16, 12, rounds);
      compare(jvms, 1 << 20, 2, 2, rounds);
    } finally {
      jvms.forEach(Dialogue::close);
    }
  }

  private static void compare(List<Dialogue> jvms, int size, int inFlight, int warmUps, int rounds)
      throws IOException {
    double[][] rates = new double[TRANSPORTS.size()][rounds];
    for (int round = -warmUps; round < rounds; round++) {
      for (int i = 0; i < TRANSPORTS.size(); i++) {
        List<Dialogue> own = jvms.subList(i * (SERVERS + 1), (i + 1) * (SERVERS + 1));
        rates[i][Math.max(0, round)] =
            measure(own.subList(0, SERVERS), own.getLast(), size, inFlight);
      }
      System.err.print(round < 0 ? "w" : ".");
    }
    System.err.println();
    System.out.printf(
        Locale.ROOT,
        "%-26s %,10.0f %,10.0f %,10.0f  gRPC %s, Netty %s%n",
        size + " B x " + RatisProcess.CLIENTS * inFlight,
        Figures.median(DoubleStream.of(rates[0])),
        Figures.median(DoubleStream.of(rates[1])),
        Figures.median(DoubleStream.of(rates[2])),
        Figures.ratio(rates[0], rates[1]),
        Figures.ratio(rates[0], rates[2]));
  }

  private static double measure(List<Dialogue> servers, Dialogue clients, int size, int inFlight)
      throws IOException {
    Path logs = Files.createTempDirectory(MEMORY_DISK, "ratis");
    String ports =
        servers.stream().map(_ -> "" + NetUtils.getFreePort()).collect(Collectors.joining(","));
    try {
      for (int i = 0; i < servers.size(); i++) {
        servers.get(i).ask("start", ports, i, logs);
      }
      double rate = clients.askNumbers("write", ports, size, inFlight)[0];
      servers.parallelStream().forEach(server -> server.ask("stop"));
      return rate;
    } finally {
      FileUtils.deleteFully(logs);
    }
  }
}
