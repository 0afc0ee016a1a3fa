package org.cuttle.examples.fabric;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.CopyOnWriteArraySet;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.HdrHistogram.Histogram;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.DataBuffer;
import org.cuttle.Dispatcher;
import org.cuttle.Doctor;
import org.cuttle.Envelope;
import org.cuttle.Message;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.Policy;
import org.cuttle.Receipt;
import org.cuttle.RegionHandle;
import org.cuttle.RetainedMessage;
import org.cuttle.SendResult;
import org.cuttle.metrics.Counter;
import org.cuttle.metrics.Finding;
import org.cuttle.transport.fault.Faults;
import org.jspecify.annotations.Nullable;

/**
 * The client of the {@code fabric} command. It runs each check against a {@link FabricServer}, and
 * writes what it finds.
 */
public final class FabricCheck {
  private static final int MIB = 1 << 20;
  private static final int LARGE_BYTES = 4 * MIB;
  private static final int MAX_PERFTEST_BYTES = 8 * MIB;
  private static final int MAX_BLOCK_BYTES = MIB;
  private static final int MAX_CAUSES = 5;

  private interface Check {
    String run() throws IOException, InterruptedException, TimeoutException;
  }

  private final Faults faults = new Faults(1);
  private final Address peer;
  private final Duration length;
  private final Duration patience;
  private final Consumer<String> report;
  private final Set<String> causes = new CopyOnWriteArraySet<>();
  private boolean passed = true;
  private @Nullable String perftestFailure;

  /** Each measurement takes about {@code length}, and no wait takes more than {@code patience}. */
  public FabricCheck(Address peer, Duration length, Duration patience, Consumer<String> report) {
    this.peer = peer;
    this.length = length;
    this.patience = patience;
    this.report = report;
  }

  /** Returns whether every check held. {@code sizes} are those to measure. */
  public boolean run(MessengerBuilder builder, List<Integer> sizes)
      throws IOException, InterruptedException {
    report.accept("This host\n" + describeHost(Doctor.examine(builder)));
    try (Messenger messenger =
        builder.transport(faults.wrap("rdma")).dispatcher(new Breaks()).start()) {
      Connection control =
          messenger
              .connect(over("tcp"), Policy.lossyClient().withLanes(1))
              .awaitConnected(patience);
      check(
          "other host",
          () -> {
            try (RetainedMessage reply =
                control.requestBlocking(new Envelope(FabricServer.DESCRIBE), patience)) {
              return "\n"
                  + new String(reply.data().toArray(), UTF_8).replaceAll("[\\p{C}&&[^\n]]", "?");
            }
          });
      Connection rdma = messenger.connect(over("rdma"));
      check("link", () -> "to " + rdma.awaitConnected(patience));
      if (passed) {
        check("small", () -> small(rdma));
        check("large", () -> large(rdma));
        check("one-sided", () -> oneSided(rdma));
        check("bandwidth", () -> sweep(messenger, rdma, control, sizes));
        check("regions", () -> regions(rdma, sizes));
        check(
            "stability",
            () -> {
              require(
                  rdma.reconnects() == 0,
                  "the link broke " + rdma.reconnects() + " times: " + causes);
              return "the link never broke";
            });
      }
      rdma.markDown();
      if (passed) {
        check("failover", () -> failover(messenger.connect(over(""))));
      }
      control.send(new Envelope(FabricServer.FINISH));
    }
    return passed;
  }

  static String describeHost(List<Finding> findings) {
    return "  %s %s, %s, Java %s, %d processors\n"
            .formatted(
                System.getProperty("os.name"),
                System.getProperty("os.version"),
                System.getProperty("os.arch"),
                Runtime.version(),
                Runtime.getRuntime().availableProcessors())
        + findings.stream()
            .map(
                each ->
                    "  %-8s%s: %s %s"
                        .formatted(
                            each.level().name().toLowerCase(Locale.ROOT),
                            each.subject(),
                            each.text(),
                            each.cure())
                        .stripTrailing())
            .collect(Collectors.joining("\n"));
  }

  private Address over(String scheme) {
    return new Address(scheme, peer.host(), peer.port());
  }

  private void check(String title, Check check) throws InterruptedException {
    try {
      report.accept("ok      " + title + ": " + check.run());
    } catch (IOException | TimeoutException e) {
      passed = false;
      report.accept("FAILED  " + title + ": " + e.getMessage());
    }
  }

  private String small(Connection connection)
      throws IOException, InterruptedException, TimeoutException {
    Histogram times = new Histogram(3);
    for (long start = System.nanoTime(), now = start; now - start < 2 * length.toNanos(); ) {
      echo(connection, 64, times.getTotalCount());
      long before = now;
      now = System.nanoTime();
      times.recordValue(now - before);
    }
    return String.format(
        Locale.ROOT,
        "%,d blocking requests of 64 B came back whole, p50 %,.1f us, p99 %,.1f us",
        times.getTotalCount(),
        times.getValueAtPercentile(50) / 1e3,
        times.getValueAtPercentile(99) / 1e3);
  }

  private String large(Connection connection)
      throws IOException, InterruptedException, TimeoutException {
    for (int seed = 0; seed < 3; seed++) {
      echo(connection, LARGE_BYTES, seed);
    }
    return "3 requests of 4 MiB came back whole";
  }

  /** A device that copies has a note among its host's findings, and is no failure. */
  private static String oneSided(Connection connection) {
    long bytes = requireNonNull(connection.counters().get(Counter.BYTES_ONE_SIDED));
    return bytes > 0
        ? 100 * bytes / (3L * LARGE_BYTES) + "% of those bytes left by Read or Write"
        : "none: see the notes on memory windows and locked memory above";
  }

  private String sweep(
      Messenger messenger, Connection connection, Connection control, List<Integer> sizes)
      throws IOException, InterruptedException, TimeoutException {
    Throughput throughput = new Throughput(connection, length, patience);
    report.accept(
        "\nMiB/s one way. Bulk memory goes by Read, and lent memory by Write once it is large.\n"
            + "%10s %10s %10s %14s %14s %12s %12s"
                .formatted(
                    "KiB",
                    "bulk",
                    "lent",
                    "bulk, shared",
                    "lent, shared",
                    "ib_read_bw",
                    "ib_write_bw"));
    for (int size : sizes) {
      try (DataBuffer buffer = messenger.allocate(size)) {
        Envelope bulk = new Envelope(FabricServer.DISCARD).share(buffer);
        Envelope lent = new Envelope(FabricServer.DISCARD).data(Arena.ofAuto().allocate(size));
        Function<Receipt, SendResult> share = receipt -> connection.send(bulk, receipt);
        Function<Receipt, SendResult> lend = receipt -> connection.lend(lent, receipt);
        double warmUp = throughput.of(size, share);
        int count = (int) Math.clamp(warmUp * length.toNanos() / 1e9 / size, 5, 1_000_000);
        report.accept(
            String.format(
                Locale.ROOT,
                "%,10d %,10.1f %,10.1f %,14.1f %,14.1f %12s %12s",
                size / 1024,
                throughput.of(size, share) / MIB,
                throughput.of(size, lend) / MIB,
                throughput.amongOthers(size, share) / MIB,
                throughput.amongOthers(size, lend) / MIB,
                perftest(control, Perftest.Program.IB_READ_BW, size, count),
                perftest(control, Perftest.Program.IB_WRITE_BW, size, count)));
      }
    }
    return "'shared' is with low and urgent requests on the same link"
        + (perftestFailure == null ? "" : ". No perftest: " + perftestFailure);
  }

  private String regions(Connection connection, List<Integer> sizes)
      throws IOException, InterruptedException, TimeoutException {
    List<Integer> blocks = sizes.stream().filter(size -> size <= MAX_BLOCK_BYTES).toList();
    int bytes = RegionThroughput.BATCH_BLOCKS * blocks.stream().reduce(16 * 1024, Math::max);
    ByteBuffer front =
        ByteBuffer.allocate(Integer.BYTES).order(ByteOrder.LITTLE_ENDIAN).putInt(0, bytes);
    try (RetainedMessage reply =
            connection.requestBlocking(new Envelope(FabricServer.PUBLISH).front(front), patience);
        RegionThroughput throughput =
            new RegionThroughput(connection, RegionHandle.of(reply.front().toArray()), patience)) {
      long before = lanesCount(connection, Counter.BYTES_RECEIVED);
      require(throughput.roundTrips(), "what was put has come back with other bytes");
      boolean isDirect = lanesCount(connection, Counter.BYTES_RECEIVED) - before < bytes / 64;
      report.accept(
          "\nMiB/s in batches of 64 scattered blocks, on a published region.\n"
              + "%10s %10s %10s".formatted("KiB", "get", "put"));
      for (int size : blocks) {
        report.accept(
            String.format(
                Locale.ROOT,
                "%,10d %,10.1f %,10.1f",
                size / 1024,
                throughput.of(size, false, length) / MIB,
                throughput.of(size, true, length) / MIB));
      }
      return "what was put came back whole, "
          + (isDirect
              ? "by Read and Write"
              : "through the other host's worker: see the notes on memory windows and locked memory above");
    }
  }

  private static long lanesCount(Connection connection, Counter counter) {
    return connection.lanes().stream()
        .mapToLong(lane -> requireNonNull(lane.counters().get(counter)))
        .sum();
  }

  private String perftest(Connection control, Perftest.Program program, int wantedSize, int count)
      throws InterruptedException, TimeoutException {
    int size = Math.min(wantedSize, MAX_PERFTEST_BYTES);
    if (perftestFailure == null) {
      try {
        control
            .requestBlocking(
                new Envelope(FabricServer.PERFTEST)
                    .front((program + " " + size + " " + count).getBytes(UTF_8)),
                patience)
            .close();
        return String.format(
            Locale.ROOT,
            "%,.1f",
            new Perftest(program, size, count).dial(peer.host()) * 1e6 * size / MIB);
      } catch (IOException e) {
        perftestFailure = e.getMessage();
      }
    }
    return "-";
  }

  private String failover(Connection connection)
      throws IOException, InterruptedException, TimeoutException {
    echoUntilOn(connection, "rdma");
    faults.refuse(true).breakAfter(MIB / 2);
    echo(connection, MIB, 0);
    echoUntilOn(connection, "tcp");
    faults.refuse(false);
    echoUntilOn(connection, "rdma");
    return "a link cut inside a message went on over TCP, and came back to RDMA";
  }

  private void echoUntilOn(Connection connection, String scheme)
      throws IOException, InterruptedException, TimeoutException {
    long start = System.nanoTime();
    do {
      require(
          System.nanoTime() - start < patience.toNanos(), "the session never moved to " + scheme);
      echo(connection, 100_000, System.nanoTime());
    } while (!connection.transport().equals(Optional.of(scheme)));
  }

  private void echo(Connection connection, int size, long seed)
      throws IOException, InterruptedException, TimeoutException {
    byte[] bytes = new byte[size];
    new SplittableRandom(seed).nextBytes(bytes);
    try (RetainedMessage reply =
        connection.requestBlocking(new Envelope(FabricServer.ECHO).data(bytes), patience)) {
      require(
          Arrays.equals(reply.data().toArray(), bytes), "an echo of " + size + " bytes differs");
    }
  }

  private static void require(boolean holds, String failure) throws IOException {
    if (!holds) {
      throw new IOException(failure);
    }
  }

  /** Notes the first few reasons why a link broke. */
  private final class Breaks implements Dispatcher {
    @Override
    public void onMessage(Connection connection, Message message) {}

    @Override
    public void onInterrupted(Connection connection, IOException cause) {
      if (causes.size() < MAX_CAUSES) {
        causes.add(String.valueOf(cause.getMessage()));
      }
    }
  }
}
