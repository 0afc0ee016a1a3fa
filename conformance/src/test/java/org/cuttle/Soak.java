package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.lang.management.BufferPoolMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.cuttle.transport.fault.Faults;

/**
 * Mixed sizes, broken links, clients that come and go, and slow readers, with and without TLS, for
 * some minutes. It fails if memory, threads or descriptors grow. Run it with scripts/soak.
 */
public final class Soak {
  private static final List<String> MEASURES =
      List.of("heap KiB", "direct KiB", "resident KiB", "threads", "descriptors");

  /**
   * What each may gain, from the highest of the second quarter of the run to the highest of the
   * last.
   */
  private static final long[] ALLOWED = {4096, 16_384, 32_768, 4, 16};

  private final SplittableRandom random = new SplittableRandom(1);
  private final Faults faults = new Faults(1).breakOneIn(3000);
  private final BlockingQueue<RetainedMessage> slow = new LinkedBlockingQueue<>();
  private final AtomicLong damaged = new AtomicLong();
  private final AtomicLong delivered = new AtomicLong();
  private long sent;
  private long reconnects;

  private Soak() {}

  public static void main(String[] args) throws Exception {
    new Soak().run(Duration.ofSeconds((long) (Double.parseDouble(args[0]) * 60)));
  }

  private void run(Duration length) throws Exception {
    List<long[]> samples = new ArrayList<>();
    try (Messenger plain = server().start();
        Messenger secure = server().tls(Authority.usual()).start();
        Messenger plainClient = client().start();
        Messenger secureClient = client().tls(Authority.usual()).start()) {
      System.out.println(MEASURES);
      for (int sample = 0; sample < 20; sample++) {
        for (long start = System.nanoTime(); System.nanoTime() - start < length.toNanos() / 20; ) {
          visit(plainClient, plain);
          visit(secureClient, secure);
        }
        samples.add(measure());
        System.out.printf(
            "%s after %,d messages and %,d reconnects%n",
            Arrays.toString(samples.getLast()), sent, reconnects);
      }
    }
    assertThat(delivered).hasValue(sent);
    assertThat(damaged).hasValue(0);
    for (int i : Rig.range(MEASURES.size())) {
      ToLongFunction<List<long[]>> highest =
          part -> part.stream().mapToLong(each -> each[i]).max().orElseThrow();
      assertThat(
              highest.applyAsLong(samples.subList(15, 20))
                  - highest.applyAsLong(samples.subList(5, 10)))
          .as(MEASURES.get(i))
          .isLessThanOrEqualTo(ALLOWED[i]);
    }
    System.out.println("Flat.");
  }

  private MessengerBuilder server() {
    return Messenger.builder("server")
        .transport(faults.wrap("tcp"))
        .bind("tcp://127.0.0.1:0")
        .spin(Duration.ZERO)
        .silenceTimeout(Rig.PATIENCE)
        .sessionTimeout(Rig.PATIENCE)
        .dispatcher(
            (_, message) -> {
              damaged.addAndGet(Rig.isIntact(message) ? 0 : 1);
              delivered.incrementAndGet();
              if (message.type() % 3 == 0) {
                slow.add(message.retain());
              }
            });
  }

  private static MessengerBuilder client() {
    return Messenger.builder("client").spin(Duration.ZERO).silenceTimeout(Rig.PATIENCE);
  }

  /** The slow reader lets go only when a sender has been pushed back. */
  private void visit(Messenger client, Messenger server) throws Exception {
    List<Connection> connections =
        Stream.generate(
                () ->
                    client.connect(
                        server.address(), Policy.losslessClient().withQueueLimit(1 << 20)))
            .limit(4)
            .toList();
    Semaphore acknowledged = new Semaphore(0);
    for (int type = 0; type < 1000; type++) {
      Envelope message =
          Rig.message(type, random.nextInt(1 << random.nextInt(4, type % 200 == 0 ? 24 : 18)));
      Connection connection = connections.get(type % 4);
      Rig.await(
          "room",
          () ->
              connection.send(
                          message, fate -> acknowledged.release(fate == Fate.ACKNOWLEDGED ? 1 : 0))
                      == SendResult.ACCEPTED
                  || letGo());
      if (type == 500) {
        faults.breakAll();
      }
      sent++;
    }
    Rig.await("the acknowledgements", () -> letGo() || acknowledged.availablePermits() == 1000);
    for (Connection connection : connections) {
      reconnects += connection.reconnects();
      connection.close();
    }
    Thread.sleep(100); // So that it can run beside other work.
  }

  private boolean letGo() {
    for (RetainedMessage message; (message = slow.poll()) != null; ) {
      message.close();
    }
    return false;
  }

  private static long[] measure() throws IOException {
    System.gc();
    String status = Files.readString(Path.of("/proc/self/status"));
    return new long[] {
      ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed() / 1024,
      ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class).stream()
              .mapToLong(BufferPoolMXBean::getMemoryUsed)
              .sum()
          / 1024,
      Long.parseLong(status.replaceAll("(?s).*VmRSS:\\s+(\\d+).*", "$1")),
      ManagementFactory.getThreadMXBean().getThreadCount(),
      new File("/proc/self/fd").list().length
    };
  }
}
