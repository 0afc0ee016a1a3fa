package org.cuttle.bench;

import java.io.IOException;
import java.lang.management.BufferPoolMXBean;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.Locale;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.cuttle.Connection;
import org.cuttle.Messenger;
import org.cuttle.bench.harness.Dialogue;
import org.cuttle.bench.harness.Figures;
import org.cuttle.bench.harness.Jvm;

/**
 * Measures what an idle messenger costs, and the effect of 10,000 idle connections between two
 * processes.
 */
public final class IdleBenchmark {
  private static final int CONNECTIONS = 10_000;
  private static final Duration PATIENCE = Duration.ofMinutes(1);

  private IdleBenchmark() {}

  /**
   * The other process. It echoes, and answers each line with its port, its memory and its chunks in
   * use.
   */
  public static void main(String[] args) throws IOException {
    try (Messenger server =
        Messenger.builder("server")
            .bind("tcp://127.0.0.1:0")
            .dispatcher(Connection::forward)
            .start()) {
      Dialogue.answerAll(
          _ ->
              Dialogue.line(server.address().port(), memoryBytes(), server.memory().chunksInUse()));
    }
  }

  /**
   * A second pair of messengers has no idle connections, and the two pairs take turns to be busy.
   */
  static void run(int rounds, Duration length) throws IOException, InterruptedException {
    Dialogue crowdedServer = Jvm.start(IdleBenchmark.class);
    Dialogue loneServer = Jvm.start(IdleBenchmark.class);
    Busy crowded = new Busy(ask(crowdedServer)[0]);
    Busy lone = new Busy(ask(loneServer)[0]);
    try (crowdedServer;
        loneServer;
        Messenger _ = crowded.client;
        Messenger _ = lone.client) {
      crowded.rate(Duration.ofSeconds(3));
      lone.rate(Duration.ofSeconds(3));
      System.out.printf(Locale.ROOT, "%nAn idle messenger takes %.3f%% of a core%n", idlePercent());

      long[] serverBefore = ask(crowdedServer);
      long clientBefore = memoryBytes();
      int chunksBefore = crowded.client.memory().chunksInUse();
      for (int i = 0; i < CONNECTIONS; i++) {
        crowded
            .client
            .connect(crowded.connection.address())
            .awaitConnected(PATIENCE)
            .send(0, new byte[64]);
      }
      Thread.sleep(Duration.ofSeconds(3));
      long[] serverAfter = ask(crowdedServer);
      System.out.printf(
          Locale.ROOT,
          "Each of %,d idle connections takes %,d bytes at the dialler and %,d at the acceptor; they hold %d chunks in all%n",
          CONNECTIONS,
          (memoryBytes() - clientBefore) / CONNECTIONS,
          (serverAfter[1] - serverBefore[1]) / CONNECTIONS,
          crowded.client.memory().chunksInUse() - chunksBefore + serverAfter[2] - serverBefore[2]);
      double[] ratios = new double[rounds];
      for (int i = 0; i < rounds; i++) {
        ratios[i] = crowded.rate(length) / lone.rate(length);
      }
      System.out.printf(
          Locale.ROOT,
          "A busy one beside them keeps %.2f of its rate at 64x256%n",
          Figures.median(DoubleStream.of(ratios)));
      crowded.client.markDownAll();
    }
  }

  private static double idlePercent() throws InterruptedException {
    long[] workers =
        Thread.getAllStackTraces().keySet().stream()
            .filter(each -> each.getName().startsWith("cuttle-"))
            .mapToLong(Thread::threadId)
            .toArray();
    var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    Duration watched = Duration.ofSeconds(5);
    long before = LongStream.of(threads.getThreadCpuTime(workers)).sum();
    Thread.sleep(watched);
    return 100.0
        * (LongStream.of(threads.getThreadCpuTime(workers)).sum() - before)
        / workers.length
        / watched.toNanos();
  }

  private static long[] ask(Dialogue server) {
    return DoubleStream.of(server.askNumbers("figures")).mapToLong(Math::round).toArray();
  }

  private static long memoryBytes() {
    System.gc();
    return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed()
        + ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class).stream()
            .mapToLong(BufferPoolMXBean::getMemoryUsed)
            .sum();
  }

  /** One connection that echoes while it is being measured. */
  private static final class Busy {
    final Messenger client;
    final Connection connection;

    private final byte[] payload = new byte[64];
    private final AtomicLong echoes = new AtomicLong();
    private volatile boolean running;

    Busy(long port) throws IOException {
      client =
          Messenger.builder("client")
              .dispatcher(
                  (from, _) -> {
                    echoes.setRelease(echoes.getPlain() + 1);
                    if (running) {
                      from.send(0, payload);
                    }
                  })
              .start();
      connection = client.connect("tcp://127.0.0.1:" + port);
    }

    double rate(Duration length) throws InterruptedException {
      running = true;
      connection.execute(() -> IntStream.range(0, 256).forEach(_ -> connection.send(0, payload)));
      double rate = Figures.rate(echoes::get, length);
      running = false;
      Thread.sleep(20);
      return rate;
    }
  }
}
