package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.Personality;
import org.cuttle.rdma.Timing;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * One batch of 64 scattered blocks, over modelled devices of 100 Gb/s with a lane on each. The time
 * is simulated, so the figures never vary.
 */
class StripingTest {
  private static final int KIB = 1024;
  private static final Duration LONG = Duration.ofMinutes(1);

  @ParameterizedTest
  @CsvSource({"64, false, 3.5", "64, true, 3.5", "512, false, 3.9"})
  void fourDevicesMoveOneBatchNearlyFourTimesAsFast(int kib, boolean isPut, double least)
      throws IOException {
    double[] rates = new double[2];
    for (int i = 0; i < 2; i++) {
      try (Devices devices = new Devices(i == 0 ? 1 : 4, kib * KIB)) {
        rates[i] = devices.gigabitsPerSecond(isPut);
      }
    }
    System.out.printf(
        "Modelled: a %s of 64 x %d KiB moves %.1f Gb/s on one device, and %.2f times that on four%n",
        isPut ? "put" : "get", kib, rates[0], rates[1] / rates[0]);
    assertThat(rates[0]).isGreaterThan(90);
    assertThat(rates[1] / rates[0]).isGreaterThan(least);
  }

  @Test
  void aSlowDeviceGetsOnlyWhatItCanFinishInTime() throws IOException {
    try (Devices devices = new Devices(2, 128 * KIB)) {
      devices.time.verbs.slowDown(InetAddress.ofLiteral("127.0.0.2"), 4);

      // An equal split would take the slow device's time, and so give 50.
      assertThat(devices.gigabitsPerSecond(false)).isGreaterThan(110);
    }
  }

  @Test
  void aTimeOutWaitsForTheDeviceAndClosesALinkThatDoesNotLetGo() throws IOException {
    try (Devices devices = new Devices(1, 4 * KIB)) {
      devices.gigabitsPerSecond(false);
      devices.time.verbs.dropPackets(true);

      var batch = devices.connection.get(devices.handle, devices.batch, Duration.ofMillis(10));
      Duration taken = devices.time.runUntil(batch::isDone);

      devices.time.verbs.requireNoReadInFlight();
      assertThat(batch.exceptionNow()).isInstanceOf(TimeoutException.class);
      assertThat(taken).isBetween(Duration.ofSeconds(1), Duration.ofMillis(1100));
      devices.time.verbs.dropPackets(false);
    }
  }

  private static final class Devices implements AutoCloseable {
    final SimulatedTime time = new SimulatedTime(Personality.MLX5, Timing.of(5000, 100));
    final Connection connection;
    final RegionHandle handle;
    final Batch batch;
    private final int bytes;
    private final List<RegisteredMemory> memories = new ArrayList<>();

    Devices(int count, int blockBytes) throws IOException {
      bytes = 64 * blockBytes;
      MessengerBuilder builder = Messenger.builder("owner");
      for (int device = 1; device <= count; device++) {
        if (device > 1) {
          time.verbs.addDevice(Personality.MLX5, InetAddress.ofLiteral("127.0.0." + device));
        }
        builder.bind("rdma://127.0.0." + device + ":1");
      }
      Messenger owner = time.start(builder);
      Messenger client = time.start(Messenger.builder("client"));
      connection = client.connect(owner.address(), Policy.losslessClient().withLanes(count));
      time.runUntil(
          () -> time.nowNanos > 5_000_000_000L); // By then each lane has moved to its own device.
      memories.add(owner.register(Arena.ofAuto().allocate(bytes)));
      memories.add(client.register(Arena.ofAuto().allocate(bytes)));
      handle =
          memories
              .getFirst()
              .publish(owner.connections().getFirst(), PublishedRegion.Access.READ_WRITE)
              .handle();
      batch =
          memories
              .getLast()
              .newBatch()
              .addPages(blockBytes, RegionRig.shuffled(64, 1), RegionRig.shuffled(64, 2));
    }

    /** The first batch waits for keys and registrations. After a pause, this measures the third. */
    double gigabitsPerSecond(boolean isPut) {
      time.runUntil(connection.get(handle, batch, LONG)::isDone);
      long later = time.nowNanos + 200_000_000;
      time.runUntil(() -> time.nowNanos > later);
      long nanos = 0;
      for (int i = 0; i < 3; i++) {
        CompletableFuture<Void> done =
            isPut ? connection.put(handle, batch, LONG) : connection.get(handle, batch, LONG);
        nanos = time.runUntil(done::isDone).toNanos();
        done.join();
      }
      assertThat(connection.messenger().counters()).containsEntry(Counter.BYTES_COPIED, 0L);
      return 8.0 * bytes / nanos;
    }

    @Override
    public void close() {
      memories.forEach(RegisteredMemory::close);
      time.close();
    }
  }
}
