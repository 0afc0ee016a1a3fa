package org.cuttle.bench;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.Messenger;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.RdmaProvider;

/**
 * The RDMA path's own cost. One worker sends and receives every message, on a {@link NullDevice}.
 */
final class NullDeviceBenchmark {
  private static final int CALLS = 20_000_000;

  private NullDeviceBenchmark() {}

  static void run(int rounds, Duration length) throws IOException, InterruptedException {
    double call =
        Figures.median(DoubleStream.generate(NullDeviceBenchmark::nanosPerCall).limit(rounds));
    System.out.printf(
        Locale.ROOT, "%nOn a null device, where a bare FFM call takes %.1f ns%n", call);
    for (int window : new int[] {256, 1}) {
      double nanos = nanosPerMessage(window, rounds, length);
      System.out.printf(
          Locale.ROOT,
          "64 B x %-4d %,6.0f ns a message, sent and received: %.1f calls%n",
          window,
          nanos,
          nanos / call);
    }
    double[] one = new double[rounds];
    double[] two = new double[rounds];
    for (int i = 0; i < rounds; i++) {
      one[i] = rate(1, length);
      two[i] = rate(2, length);
    }
    System.out.println(
        "Two workers against one, each on a null device of its own: " + Figures.ratio(two, one));
  }

  private static double nanosPerMessage(int window, int rounds, Duration length)
      throws IOException, InterruptedException {
    try (Messenger messenger = start(window)) {
      Thread.sleep(Duration.ofSeconds(3));
      double[] nanos = new double[rounds];
      for (int i = 0; i < rounds; i++) {
        nanos[i] = 1e9 / Figures.rate(() -> received(messenger), length);
      }
      return Figures.median(DoubleStream.of(nanos));
    }
  }

  /** A null device serves one worker, so each worker is a messenger. They share no memory. */
  private static double rate(int workers, Duration length)
      throws IOException, InterruptedException {
    List<Messenger> all = new ArrayList<>();
    try {
      while (all.size() < workers) {
        all.add(start(256));
      }
      Thread.sleep(length);
      return Figures.rate(
          () -> all.stream().mapToLong(NullDeviceBenchmark::received).sum(), length);
    } finally {
      all.forEach(Messenger::close);
    }
  }

  private static Messenger start(int window) throws IOException, InterruptedException {
    Envelope message = new Envelope(0).data(ByteBuffer.allocateDirect(64));
    Messenger messenger =
        Messenger.builder("both ends")
            .transport(new RdmaProvider(new NullDevice()))
            .bind("rdma://127.0.0.1:0")
            .spin(Duration.ofDays(1))
            .dispatcher((connection, _) -> connection.send(message))
            .start();
    Connection connection =
        messenger.connect(messenger.address()).awaitConnected(Duration.ofSeconds(10));
    connection.execute(() -> IntStream.range(0, window).forEach(_ -> connection.send(message)));
    return messenger;
  }

  private static long received(Messenger messenger) {
    return messenger.counters().getOrDefault(Counter.MESSAGES_RECEIVED, 0L);
  }

  private static double nanosPerCall() {
    long start = System.nanoTime();
    for (int i = 0; i < CALLS; i++) {
      NullDevice.emptyNativeCall(i);
    }
    return (double) (System.nanoTime() - start) / CALLS;
  }
}
