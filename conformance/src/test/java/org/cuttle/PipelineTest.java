package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.Personality;
import org.cuttle.rdma.Timing;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * How well one link fills a modelled wire, with default settings. The time is simulated, so the
 * figures never vary.
 */
class PipelineTest {
  private static final int KIB = 1024;

  @ParameterizedTest
  @CsvSource({"100, 64", "100, 1024", "100, 4096", "400, 64", "400, 1024", "400, 4096"})
  void oneLinkFillsTheWireByReadAndByWrite(int gigabits, int kib) throws IOException {
    for (boolean byRead : new boolean[] {true, false}) {
      try (Flow flow = new Flow(Timing.of(5000, gigabits), kib * KIB, byRead)) {
        double fraction = flow.gigabitsPerSecond() / gigabits;
        System.out.printf(
            "Modelled: %d KiB by %s fills %.1f%% of %d Gb/s%n",
            kib, byRead ? "Read" : "Write", 100 * fraction, gigabits);
        // The wire idles while the device deals with a Write's three sends, which shows only in the
        // shortest.
        assertThat(fraction).isGreaterThan(!byRead && gigabits == 400 && kib == 64 ? 0.75 : 0.9);
        assertThat(flow.connection.counters().get(Counter.BYTES_ONE_SIDED)).isPositive();
      }
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void overALongPathNoSizeIsMuchSlowerThanASmallerOne(boolean byRead) throws IOException {
    double best = 0;
    for (int kib : new int[] {16, 60, 64, 256, 1024, 1400, 2048, 4096, 16384}) {
      try (Flow flow = new Flow(Timing.of(20_000_000, 10), kib * KIB, byRead)) {
        double rate = flow.gigabitsPerSecond();
        System.out.printf(
            "Modelled, 20 ms apart: %d KiB by %s moves %.2f Gb/s%n",
            kib, byRead ? "Read" : "Write", rate);
        assertThat(rate).as("%d KiB", kib).isGreaterThan(0.8 * best);
        best = Math.max(best, rate);
      }
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void anUrgentRequestDoesNotWaitForATransferToEnd(boolean byRead) throws IOException {
    // A message takes the wire 34 ms, and a fragment 8.
    try (Flow flow = new Flow(Timing.of(5000, 1), 4096 * KIB, byRead)) {
      flow.gigabitsPerSecond();
      for (int i = 0; i < 20; i++) {
        CompletableFuture<RetainedMessage> reply =
            flow.connection.request(
                new Envelope(1).priority(Priority.URGENT), Duration.ofSeconds(1));
        Duration taken = flow.time.runUntil(reply::isDone);
        reply.join().close();
        assertThat(taken).isLessThan(byRead ? Duration.ofNanos(200_000) : Duration.ofMillis(10));
      }
    }
  }

  /** A sender that keeps its queue full. */
  private static final class Flow implements AutoCloseable, Receipt {
    final SimulatedTime time;
    final Connection connection;

    private final int size;
    private final Envelope message;
    private final RegisteredMemory registered;
    private long arrived;

    Flow(Timing timing, int size, boolean byRead) throws IOException {
      this.size = size;
      this.time = new SimulatedTime(Personality.MLX5, timing);
      Messenger server =
          time.start(
              Messenger.builder("server")
                  .bind("rdma://127.0.0.1:1")
                  .dispatcher(
                      (_, received) -> {
                        if (received.isRequest()) {
                          received.reply(new Envelope(0));
                        } else {
                          arrived++;
                        }
                      }));
      Messenger client = time.start(Messenger.builder("client"));
      MemorySegment memory = Arena.ofAuto().allocate(size);
      this.registered = client.register(byRead ? memory : Arena.ofAuto().allocate(1));
      this.message = new Envelope(0).data(memory);
      this.connection = client.connect(server.address());
      time.runUntil(() -> connection.transport().isPresent());
      settled(Fate.ACKNOWLEDGED);
    }

    @Override
    public void settled(Fate fate) {
      while (fate == Fate.ACKNOWLEDGED && connection.lend(message, this) == SendResult.ACCEPTED) {
        // Until it is pushed back.
      }
    }

    /** The first messages wait for registrations, and for the window to grow. */
    double gigabitsPerSecond() {
      long count = Math.max(3, (24 << 20) / size);
      time.runUntil(() -> arrived >= count);
      long before = arrived;
      long nanos = time.runUntil(() -> arrived >= before + count).toNanos();
      return 8.0 * (arrived - before) * size / nanos;
    }

    @Override
    public void close() {
      registered.close();
      time.close();
    }
  }
}
