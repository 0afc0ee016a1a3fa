package org.cuttle;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.LongAdder;
import org.cuttle.metrics.Counter;

/**
 * Measures a receiver's resident memory while many senders outrun its slow consumer.
 * scripts/overload runs it. The senders are in a process of their own, so that only the receiver's
 * memory is seen.
 *
 * <p>Arguments: the number of senders, the bytes in a message (0 for a mix of sizes), and the
 * messages that each sends.
 */
public final class Overload {
  private static final int MIB = 1 << 20;
  private static final long LIMIT_MIB = 256;
  private static final int[] MIXED_SIZES = {8, 4096, MIB, 4 * MIB};
  private static final Duration PATIENCE = Duration.ofMinutes(5);

  /**
   * The consumer does nothing for this long, so that the senders reach the limit whatever their
   * speed.
   */
  private static final Duration FIRST_PAUSE = Duration.ofSeconds(4);

  private Overload() {}

  public static void main(String[] args) throws Exception {
    int senders = Integer.parseInt(args[0]);
    int size = Integer.parseInt(args[1]);
    int each = Integer.parseInt(args[2]);
    boolean held =
        args.length > 3 ? send(args[3], senders, size, each) : receive(args, senders, size, each);
    System.exit(held ? 0 : 1);
  }

  private static boolean receive(String[] args, int senders, int size, int each) throws Exception {
    CountDownLatch paused = new CountDownLatch(1);
    LongAdder handled = new LongAdder();
    Semaphore consumer = new Semaphore(1);
    Dispatcher slow =
        (_, message) -> {
          try {
            paused.await();
          } catch (InterruptedException e) {
            throw new IllegalStateException(e);
          }
          consumer.acquireUninterruptibly();
          // About 1 GiB a second, or 500,000 messages.
          for (long end = System.nanoTime() + 2000 + message.data().length();
              System.nanoTime() < end; ) {
            Thread.onSpinWait();
          }
          consumer.release();
          handled.increment();
        };
    try (Messenger server =
        Messenger.builder("receiver")
            .bind("tcp://127.0.0.1:0")
            .workers(2)
            .memoryLimit(LIMIT_MIB * MIB)
            .dispatchOnVirtualThreads()
            .dispatcher(slow)
            .start()) {
      Process client =
          new ProcessBuilder(
                  System.getProperty("java.home") + "/bin/java",
                  "--enable-native-access=ALL-UNNAMED",
                  "-cp",
                  System.getProperty("java.class.path"),
                  Overload.class.getName(),
                  args[0],
                  args[1],
                  args[2],
                  server.address().toString())
              .redirectError(ProcessBuilder.Redirect.INHERIT)
              .start();
      long bare = residentMib();
      Rig.await("the senders", () -> server.connections().size() == senders);
      long connected = residentMib();
      client.getOutputStream().close();
      long start = System.nanoTime();
      long peak = 0;
      long peakInUse = 0;
      while (handled.sum() < (long) senders * each
          && System.nanoTime() - start < PATIENCE.toNanos()) {
        peak = Math.max(peak, residentMib());
        peakInUse = Math.max(peakInUse, server.counters().get(Counter.MEMORY_IN_USE) / MIB);
        if (System.nanoTime() - start > FIRST_PAUSE.toNanos()) {
          paused.countDown();
        }
        Thread.sleep(10);
      }
      double seconds = (System.nanoTime() - start) / 1e9;
      long lost = server.counters().get(Counter.LINK_FAILURES);
      Thread.sleep(2000);
      long idle = residentMib();
      client.destroy();
      boolean held =
          handled.sum() == (long) senders * each
              && lost == 0
              && peak - connected <= LIMIT_MIB * 5 / 4
              && idle - connected <= Math.max((peak - connected) / 2, 32);
      System.out.printf(
          "%s %,d senders of %s: %,d messages in %.0f s, %d links lost. Connecting took %d MiB; then at most %d MiB of the limit, +%d MiB resident, and +%d MiB after 2 s idle%n",
          held ? "OK" : "FAILED",
          senders,
          size == 0 ? "mixed sizes" : size + " B",
          handled.sum(),
          seconds,
          lost,
          connected - bare,
          peakInUse,
          peak - connected,
          idle - connected);
      server.markDownAll();
      return held;
    }
  }

  private static boolean send(String address, int senders, int size, int each) throws Exception {
    try (Messenger client = Messenger.builder("senders").start();
        DataBuffer data = client.allocate(4 * MIB)) {
      List<Connection> all = new ArrayList<>();
      for (int i = 0; i < senders; i++) {
        all.add(client.connect(address).awaitConnected(PATIENCE));
      }
      var _ = System.in.read();
      try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
        for (int i = 0; i < senders; i++) {
          Connection connection = all.get(i);
          int bytes = size == 0 ? MIXED_SIZES[i % MIXED_SIZES.length] : size;
          Envelope message =
              bytes <= 4096
                  ? new Envelope(0).data(new byte[bytes])
                  : new Envelope(0).front(new byte[200]).share(data, 0, bytes);
          var _ =
              threads.submit(
                  () -> {
                    for (int sent = 0; sent < each; sent++) {
                      connection.sendBlocking(message, PATIENCE);
                    }
                    return null;
                  });
        }
      }
      Thread.sleep(PATIENCE); // The receiver ends this process once it has measured.
      return true;
    }
  }

  private static long residentMib() throws IOException {
    return Long.parseLong(
            Files.readAllLines(Path.of("/proc/self/status")).stream()
                .filter(line -> line.startsWith("VmRSS"))
                .findFirst()
                .orElseThrow()
                .replaceAll("\\D", ""))
        / 1024;
  }
}
