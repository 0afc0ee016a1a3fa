package org.cuttle.bench;

import java.io.IOException;
import java.time.Duration;
import java.util.Locale;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.DoubleSupplier;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.zip.CRC32C;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.DataBuffer;
import org.cuttle.Envelope;
import org.cuttle.Fate;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.Receipt;
import org.cuttle.bench.harness.Dialogue;
import org.cuttle.bench.harness.Figures;
import org.cuttle.bench.harness.Jvm;
import org.cuttle.examples.fabric.Perftest;

/**
 * Compares Cuttle with perftest, the standard RDMA benchmark, on this host's RDMA device. Each end
 * of each runs in a process of its own.
 */
public final class RdmaBenchmark {
  private static final int MIB = 1 << 20;
  private static final int ECHO = 1;
  private static final Duration PATIENCE = Duration.ofMinutes(2);

  /** perftest spins. This outlasts an emulated round trip, and then leaves the processors to it. */
  private static final Duration SPIN = Duration.ofMillis(20);

  private interface Rate {
    double measure() throws InterruptedException;
  }

  private final Address bind;
  private final int rounds;
  private final Duration round;
  private final Dialogue server;
  private volatile boolean running;
  private final org.HdrHistogram.Recorder gaps = new org.HdrHistogram.Recorder(3);
  private long lastEchoNanos = System.nanoTime();

  private RdmaBenchmark(Dialogue server, Address bind, int rounds, Duration round) {
    this.server = server;
    this.bind = bind;
    this.rounds = rounds;
    this.round = round;
  }

  /**
   * The server. It answers with its address if asked for that, and else with its count of messages.
   */
  public static void main(String[] args) throws IOException {
    AtomicLong arrivals = new AtomicLong();
    Messenger server =
        builder("server")
            .bind(args[0])
            .dispatcher(
                (connection, message) -> {
                  arrivals.setRelease(arrivals.getPlain() + 1);
                  if (message.type() == ECHO) {
                    connection.forward(message);
                  }
                })
            .start();
    Dialogue.answerAll(words -> words.getFirst().equals("address") ? server.address() : arrivals);
  }

  static void run(Address bind, int rounds, Duration round)
      throws IOException, InterruptedException {
    try (Dialogue server = Jvm.start(RdmaBenchmark.class, bind)) {
      new RdmaBenchmark(server, bind, rounds, round).compareAll();
    }
  }

  private void compareAll() throws IOException, InterruptedException {
    System.out.printf("%n%-24s %12s %12s %8s%n", "RDMA, a second", "Cuttle", "perftest", "ratio");
    Envelope small = new Envelope(0).data(new byte[64]);
    Envelope echoed = new Envelope(ECHO).data(new byte[64]);
    try (Messenger client =
            builder("client")
                .dispatcher(
                    (connection, _) -> {
                      if (running) {
                        connection.send(echoed);
                      }
                      long now = System.nanoTime();
                      gaps.recordValue(now - lastEchoNanos);
                      lastEchoNanos = now;
                    })
                .start();
        DataBuffer buffer = client.allocate(MIB)) {
      Connection connection = client.connect(server.ask("address")).awaitConnected(PATIENCE);
      Envelope large = new Envelope(0).share(buffer);
      compare(
          "64 B round trips",
          () -> typicalRoundTrips(connection, echoed),
          () -> 1e6 / (2 * perftest(Perftest.Program.IB_SEND_LAT, 64, 3000)));
      compare(
          "64 B one way",
          () -> measure(connection, () -> flood(connection, small, 2000, 4)),
          () -> 1e6 * perftest(Perftest.Program.IB_SEND_BW, 64, 10_000));
      double rate =
          compare(
              "1 MiB one way",
              () -> measure(connection, () -> flood(connection, large, 1, 4)),
              () -> 1e6 * perftest(Perftest.Program.IB_READ_BW, MIB, 40));
      System.out.printf(
          Locale.ROOT,
          "At 1 MiB, the checksum takes %.0f%% of the time at each end%n",
          100 * rate * checksumSeconds(buffer));
    }
  }

  private long arrivals() {
    return server.askLong("arrivals");
  }

  /** Keeps some bursts in flight. The last message of each has a receipt, which starts the next. */
  private void flood(Connection connection, Envelope message, int burst, int bursts) {
    Receipt next =
        new Receipt() {
          @Override
          public void settled(Fate fate) {
            for (int i = 1; i < burst && running; i++) {
              connection.send(message);
            }
            if (running) {
              connection.send(message, this);
            }
          }
        };
    IntStream.range(0, bursts).forEach(_ -> next.settled(Fate.ACKNOWLEDGED));
  }

  /** It goes by the median round trip, as ib_send_lat's typical figure does. */
  private double typicalRoundTrips(Connection connection, Envelope echoed)
      throws InterruptedException {
    gaps.reset();
    measure(connection, () -> connection.send(echoed));
    return 1e9 / gaps.getIntervalHistogram().getValueAtPercentile(50);
  }

  private double compare(String title, Rate cuttle, DoubleSupplier peer)
      throws InterruptedException {
    cuttle.measure();
    double[] own = new double[rounds];
    double[] theirs = new double[rounds];
    for (int i = 0; i < rounds; i++) {
      own[i] = cuttle.measure();
      theirs[i] = peer.getAsDouble();
    }
    double rate = Figures.median(DoubleStream.of(own));
    double peerRate = Figures.median(DoubleStream.of(theirs));
    System.out.printf(
        Locale.ROOT,
        "%-24s %,12.1f %,12.1f   %s%n",
        title,
        rate,
        peerRate,
        Figures.ratio(own, theirs));
    return rate;
  }

  private double measure(Connection connection, Runnable start) throws InterruptedException {
    running = true;
    connection.execute(start);
    Thread.sleep(round.dividedBy(4));
    double rate = Figures.rate(this::arrivals, round);
    running = false;
    for (long seen = -1; seen != arrivals(); Thread.sleep(300)) {
      seen = arrivals();
    }
    return rate;
  }

  private double perftest(Perftest.Program program, int size, int count) {
    try {
      return new Perftest(program, size, count).runBothEnds(bind.host());
    } catch (IOException | InterruptedException e) {
      throw new IllegalStateException("Cannot run " + program + ", which needs perftest", e);
    }
  }

  private static double checksumSeconds(DataBuffer buffer) {
    return Figures.median(
        DoubleStream.generate(
                () -> {
                  long start = System.nanoTime();
                  new CRC32C().update(buffer.asByteBuffer());
                  return (System.nanoTime() - start) / 1e9;
                })
            .limit(21));
  }

  private static MessengerBuilder builder(String name) {
    return Messenger.builder(name).silenceTimeout(PATIENCE).handshakeTimeout(PATIENCE).spin(SPIN);
  }
}
