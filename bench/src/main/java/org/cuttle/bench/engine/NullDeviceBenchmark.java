package org.cuttle.bench.engine;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.Fate;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.Receipt;
import org.cuttle.RegisteredMemory;
import org.cuttle.bench.harness.Build;
import org.cuttle.bench.harness.Dialogue;
import org.cuttle.bench.harness.Figures;
import org.cuttle.bench.harness.Jvm;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.RdmaProvider;

/**
 * Measures what Cuttle's own code costs on the RDMA path. One worker sends and receives every
 * message, on a {@link NullDevice}.
 */
public final class NullDeviceBenchmark {
  private static final int CALLS = 20_000_000;
  private static final Duration WARM_UP = Duration.ofSeconds(2);
  private static final int WARM_UPS = 2;
  private static final Duration SETTLE = Duration.ofMillis(300);

  /** More than a processor's caches hold. */
  private static final int COLD_BYTES = 512 << 20;

  private NullDeviceBenchmark() {}

  /**
   * A process for small messages. Each question gives the messages in flight and the nanoseconds to
   * measure for, and the answer is the messages received in a second.
   */
  public static void main(String[] args) {
    Dialogue.answerAll(
        words -> {
          try (Messenger messenger = start(Integer.parseInt(words.get(0)))) {
            Thread.sleep(SETTLE);
            return Figures.rate(
                () -> received(messenger), Duration.ofNanos(Long.parseLong(words.get(1))));
          }
        });
  }

  public static void run(boolean release, int forks, int rounds, Duration length)
      throws IOException, InterruptedException {
    double call =
        Figures.median(DoubleStream.generate(NullDeviceBenchmark::nanosPerCall).limit(rounds));
    System.out.printf(
        Locale.ROOT, "%nOn a null device, where a bare FFM call takes %.1f ns%n", call);
    for (int inFlight : new int[] {256, 1}) {
      double[][] rates =
          smallRates(
              release ? List.of(Build.values()) : List.of(Build.CURRENT),
              inFlight,
              forks,
              rounds,
              length);
      double nanos = 1e9 / Figures.median(DoubleStream.of(rates[0]));
      System.out.printf(
          Locale.ROOT,
          "64 B x %-4d %,6.0f ns a message, sent and received: %.1f calls%s%n",
          inFlight,
          nanos,
          nanos / call,
          release
              ? ". Against " + Build.RELEASE_VERSION + ": " + Figures.ratio(rates[0], rates[1])
              : "");
    }
    for (int size : new int[] {64 << 10, 1 << 20, 4 << 20}) {
      System.out.printf(
          Locale.ROOT,
          "%,5d KiB by Read, sent and received: %.0f Gb/s from main memory, %.0f Gb/s from the cache%n",
          size >> 10,
          gigabitsPerSecond(size, COLD_BYTES, rounds, length),
          gigabitsPerSecond(size, size, rounds, length));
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

  /**
   * Returns each build's rate in each round. Two JVMs can differ by a fifth, so each build gets
   * several.
   */
  private static double[][] smallRates(
      List<Build> builds, int inFlight, int forks, int rounds, Duration length) throws IOException {
    double[][] rates = new double[builds.size()][forks * rounds];
    for (int fork = 0; fork < forks; fork++) {
      List<Dialogue> jvms = new ArrayList<>();
      try {
        for (Build build : builds) {
          jvms.add(Jvm.start(build, NullDeviceBenchmark.class));
        }
        for (int round = -WARM_UPS; round < rounds; round++) {
          for (int i = 0; i < jvms.size(); i++) {
            rates[i][fork * rounds + Math.max(0, round)] =
                jvms.get(i).askNumbers(inFlight, (round < 0 ? WARM_UP : length).toNanos())[0];
          }
        }
      } finally {
        jvms.forEach(Dialogue::close);
      }
    }
    return rates;
  }

  /**
   * Messages go round {@code bytes} of memory at each end. All of it is zeros, so checksums hold
   * though nothing is moved.
   */
  private static double gigabitsPerSecond(int size, int bytes, int rounds, Duration length)
      throws IOException, InterruptedException {
    MemorySegment source = Arena.ofAuto().allocate(bytes, 4096);
    AtomicReference<RegisteredMemory> landing = new AtomicReference<>();
    AtomicLong placed = new AtomicLong();
    try (Messenger messenger =
            builder()
                .dispatcher((_, _) -> {})
                .placement(
                    (_, _, _, _) ->
                        requireNonNull(landing.get())
                            .slice(placed.getAndAdd(size) % bytes, size, () -> {}))
                .start();
        RegisteredMemory _ = messenger.register(source);
        RegisteredMemory target = messenger.register(Arena.ofAuto().allocate(bytes, 4096))) {
      landing.set(target);
      Connection connection =
          messenger.connect(messenger.address()).awaitConnected(Duration.ofSeconds(10));
      Envelope message = new Envelope(0);
      Receipt next =
          new Receipt() {
            private long sent;

            @Override
            public void settled(Fate fate) {
              if (fate == Fate.ACKNOWLEDGED) {
                connection.lend(message.data(source.asSlice(sent++ * size % bytes, size)), this);
              }
            }
          };
      connection.execute(
          () ->
              IntStream.range(0, Math.max(2, (2 << 20) / size))
                  .forEach(_ -> next.settled(Fate.ACKNOWLEDGED)));
      Thread.sleep(Duration.ofSeconds(2));
      double[] rates = new double[rounds];
      for (int i = 0; i < rounds; i++) {
        rates[i] = Figures.rate(() -> received(messenger), length) * size * 8 / 1e9;
      }
      messenger.markDownAll();
      messenger.close(); // Until then messages are placed in the registered memory.
      return Figures.median(DoubleStream.of(rates));
    }
  }

  private static MessengerBuilder builder() {
    return Messenger.builder("both ends")
        .transport(new RdmaProvider(new NullDevice()))
        .bind("rdma://127.0.0.1:0")
        .spin(Duration.ofDays(1));
  }

  /**
   * A null device serves one worker, so each worker is a messenger. They have no memory in common.
   */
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

  private static Messenger start(int inFlight) throws IOException, InterruptedException {
    Envelope message = new Envelope(0).data(ByteBuffer.allocateDirect(64));
    Messenger messenger = builder().dispatcher((connection, _) -> connection.send(message)).start();
    Connection connection =
        messenger.connect(messenger.address()).awaitConnected(Duration.ofSeconds(10));
    connection.execute(() -> IntStream.range(0, inFlight).forEach(_ -> connection.send(message)));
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
