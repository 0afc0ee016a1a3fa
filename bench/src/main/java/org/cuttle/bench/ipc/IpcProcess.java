package org.cuttle.bench.ipc;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.Locale;
import java.util.Scanner;
import org.cuttle.bench.harness.Dialogue;
import org.cuttle.bench.harness.Jvm;
import org.jspecify.annotations.Nullable;

/**
 * A process of {@link IpcBenchmark}. The client starts its server, and runs a round for each line
 * of input, which gives the length of the round in nanoseconds.
 */
public final class IpcProcess {
  /** Between rounds the server naps, so that it leaves the processors to the others. */
  private static final long SPIN_NANOS = 50_000_000;

  private static final int POLLS_PER_CLOCK_READ = 1024;

  /** Small messages sent between two polls. */
  private static final int BURST = 128;

  private static volatile boolean stopped;

  private IpcProcess() {}

  /**
   * Takes the kind of contender, the size, and whether to make round trips. A server gets only the
   * first two.
   */
  public static void main(String[] args) throws Exception {
    int size = Integer.parseInt(args[1]);
    if (args.length == 2) {
      try (IpcEnd end = open(args[0], size, null)) {
        serve(end);
      }
      return;
    }
    try (Dialogue server = Jvm.start(IpcProcess.class, args[0], size);
        IpcEnd end = open(args[0], size, server.ask("address"))) {
      Dialogue.answerAll(
          System.in,
          System.out,
          words -> measure(end, Boolean.parseBoolean(args[2]), Long.parseLong(words.getFirst())));
    }
  }

  private static IpcEnd open(String kind, int size, @Nullable String server) throws IOException {
    return kind.equals("aeron") ? new AeronIpc(size, server) : new CuttleIpc(kind, size, server);
  }

  private static void serve(IpcEnd end) throws InterruptedException {
    System.out.println(end.address());
    Thread.ofPlatform()
        .daemon()
        .start(
            () -> {
              new Scanner(System.in, UTF_8).forEachRemaining(_ -> {});
              stopped = true;
            });
    for (long busyAt = System.nanoTime(); !stopped; ) {
      int work = 0;
      for (int i = 0; i < POLLS_PER_CLOCK_READ; i++) {
        work |= end.poll();
      }
      if (work > 0) {
        busyAt = System.nanoTime();
      } else if (System.nanoTime() - busyAt > SPIN_NANOS) {
        while (!stopped && end.poll() == 0) {
          Thread.sleep(5);
        }
        busyAt = System.nanoTime();
      }
    }
  }

  /**
   * Returns the rate, and the client's garbage for each message. A round ends when the server has
   * had all of it.
   */
  private static String measure(IpcEnd end, boolean roundTrips, long nanos)
      throws InterruptedException {
    var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    roundTrip(end);
    long garbage = -threads.getCurrentThreadAllocatedBytes();
    long start = System.nanoTime();
    long count = 1;
    while (System.nanoTime() - start < nanos) {
      count += roundTrips ? roundTrips(end) : burst(end);
    }
    roundTrip(end);
    double rate = count * 1e9 / (System.nanoTime() - start);
    garbage += threads.getCurrentThreadAllocatedBytes();
    Thread.sleep(100); // The server goes on spinning for a moment.
    return String.format(Locale.ROOT, "%.0f %.2f", rate, (double) garbage / count);
  }

  private static int burst(IpcEnd end) {
    int sent = 0;
    while (sent < BURST && end.send(false)) {
      sent++;
    }
    end.poll();
    return sent;
  }

  private static int roundTrips(IpcEnd end) {
    for (int i = 0; i < BURST; i++) {
      roundTrip(end);
    }
    return BURST;
  }

  private static void roundTrip(IpcEnd end) {
    long before = end.answers();
    while (!end.send(true)) {
      end.poll();
    }
    while (end.answers() == before) {
      end.poll();
    }
  }
}
