package org.cuttle.bench;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Locale;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.Messenger;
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
  }

  private static double nanosPerMessage(int window, int rounds, Duration length)
      throws IOException, InterruptedException {
    Envelope message = new Envelope(0).data(ByteBuffer.allocateDirect(64));
    AtomicLong arrivals = new AtomicLong();
    try (Messenger messenger =
        Messenger.builder("both ends")
            .transport(new RdmaProvider(new NullDevice()))
            .bind("rdma://127.0.0.1:0")
            .spin(Duration.ofDays(1))
            .dispatcher(
                (connection, _) -> {
                  arrivals.setRelease(arrivals.getPlain() + 1);
                  connection.send(message);
                })
            .start()) {
      Connection connection =
          messenger.connect(messenger.address()).awaitConnected(Duration.ofSeconds(10));
      connection.execute(() -> IntStream.range(0, window).forEach(_ -> connection.send(message)));
      Thread.sleep(Duration.ofSeconds(3));
      double[] nanos = new double[rounds];
      for (int i = 0; i < rounds; i++) {
        nanos[i] = 1e9 / Figures.rate(arrivals::get, length);
      }
      return Figures.median(DoubleStream.of(nanos));
    }
  }

  private static double nanosPerCall() {
    long start = System.nanoTime();
    for (int i = 0; i < CALLS; i++) {
      NullDevice.emptyNativeCall(i);
    }
    return (double) (System.nanoTime() - start) / CALLS;
  }
}
