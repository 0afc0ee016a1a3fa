package org.cuttle.bench;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Locale;
import java.util.concurrent.atomic.AtomicLong;
import org.HdrHistogram.Histogram;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.Envelope;
import org.cuttle.Message;
import org.cuttle.Messenger;
import org.cuttle.Policy;
import org.cuttle.Priority;
import org.cuttle.SendResult;
import org.cuttle.bench.harness.Dialogue;
import org.cuttle.bench.harness.Jvm;

/**
 * Measures the one-way latency of urgent messages on a connection that 16 MiB messages keep
 * saturated. The two processes are on one host and read the same monotonic clock, so their times
 * can be compared.
 */
public final class UrgentBenchmark implements Dispatcher {
  private static final int LARGE_BYTES = 16 << 20;
  private static final int LARGE_IN_FLIGHT = 3;
  private static final Duration URGENT_INTERVAL = Duration.ofMillis(1);
  private static final Duration WARM_UP = Duration.ofSeconds(5);

  private final Envelope large = new Envelope(0).data(ByteBuffer.allocateDirect(LARGE_BYTES));
  private final org.HdrHistogram.Recorder latency = new org.HdrHistogram.Recorder(3);
  private final ByteBuffer stamp = ByteBuffer.allocate(64).order(LITTLE_ENDIAN);
  private final Envelope urgent = new Envelope(1).priority(Priority.URGENT).data(stamp);
  private final AtomicLong largeReceived = new AtomicLong();

  private UrgentBenchmark() {}

  /**
   * The server. It answers each line with its port, and with what it has seen since the last line:
   * the large messages, and the median and 99th percentile of the urgent ones' nanoseconds.
   */
  public static void main(String[] args) throws IOException {
    UrgentBenchmark bench = new UrgentBenchmark();
    Messenger server =
        Messenger.builder("server").bind("tcp://127.0.0.1:0").dispatcher(bench).start();
    Dialogue.answerAll(
        _ -> {
          Histogram times = bench.latency.getIntervalHistogram();
          return Dialogue.line(
              server.address().port(),
              bench.largeReceived.getAndSet(0),
              times.getValueAtPercentile(50),
              times.getValueAtPercentile(99));
        });
  }

  static void run(Duration length) throws IOException, InterruptedException {
    UrgentBenchmark bench = new UrgentBenchmark();
    try (Dialogue server = Jvm.start(UrgentBenchmark.class);
        Messenger client = Messenger.builder("client").start()) {
      Policy roomy = Policy.losslessClient().withQueueLimit((LARGE_IN_FLIGHT + 1) * LARGE_BYTES);
      Connection connection =
          client
              .connect(
                  new Address("tcp", "127.0.0.1", (int) server.askNumbers("figures")[0]), roomy)
              .awaitConnected(Duration.ofSeconds(10));
      for (int i = 0; i < LARGE_IN_FLIGHT; i++) {
        connection.execute(() -> bench.lendLarge(connection));
      }
      bench.scheduleUrgent(connection);
      Thread.sleep(WARM_UP);
      server.ask("figures");
      Thread.sleep(length);
      double[] seen = server.askNumbers("figures");
      double largeMicros = length.toNanos() / 1e3 / seen[1];
      double p99Micros = seen[3] / 1e3;
      System.out.printf(
          Locale.ROOT,
          "%nOne 16 MiB message takes %,.0f us. Among them, an urgent one takes p50 %,.0f us and"
              + " p99 %,.0f us: %.2f of a large one.%n",
          largeMicros,
          seen[2] / 1e3,
          p99Micros,
          p99Micros / largeMicros);
    }
  }

  @Override
  public void onMessage(Connection connection, Message message) {
    if (message.priority() == Priority.URGENT) {
      latency.recordValue(System.nanoTime() - message.data().getLong(0));
    } else {
      largeReceived.incrementAndGet();
    }
  }

  private void lendLarge(Connection connection) {
    connection.lend(large, _ -> lendLarge(connection));
  }

  /** Timed from when it is due. The worker sends it, as a third thread would need a third core. */
  private void scheduleUrgent(Connection connection) {
    stamp.putLong(0, System.nanoTime() + URGENT_INTERVAL.toNanos());
    var _ =
        connection.schedule(
            () -> {
              if (connection.send(urgent) != SendResult.CLOSED) {
                scheduleUrgent(connection);
              }
            },
            URGENT_INTERVAL);
  }
}
