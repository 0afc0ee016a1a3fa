package org.cuttle.examples;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.Fate;
import org.cuttle.Messenger;
import org.cuttle.Policy;
import org.cuttle.examples.options.BindOption;
import org.cuttle.examples.options.MessengerOptions;
import org.cuttle.examples.options.Size;
import org.cuttle.metrics.Counter;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "fan-out",
    description = "Replicates writes to several connections, with the data held once.")
final class FanOutCommand implements Callable<Integer> {
  private static final int WRITES_IN_FLIGHT = 4;
  private static final int MAX_SIZE = 64 << 20;
  private static final Duration PATIENCE = Duration.ofMinutes(1);

  @Option(
      names = "--replicas",
      paramLabel = "N",
      description = "Recipients of each write. Default: 3.")
  int replicas = 3;

  @Option(
      names = "--size",
      converter = Size.class,
      paramLabel = "SIZE",
      description = "Bytes in each write. Default: 1M.")
  int size = 1 << 20;

  @Option(names = "--count", paramLabel = "N", description = "Writes. Default: 1000.")
  int count = 1000;

  @Mixin BindOption bind = new BindOption();
  @Mixin MessengerOptions options = new MessengerOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    if (replicas < 1 || replicas > 1000 || count < 1 || size > MAX_SIZE) {
      throw new IllegalArgumentException(
          "--replicas must be from 1 to 1000, --count at least 1, and --size at most 64 MiB");
    }
    Policy roomy =
        Policy.losslessClient().withQueueLimit((WRITES_IN_FLIGHT + 1) * Math.max(size, 1 << 20));
    try (Messenger replica =
            options
                .server(MessengerOptions.halfSized("replica"), bind)
                .dispatcher((_, _) -> {})
                .start();
        Messenger primary = options.client(MessengerOptions.halfSized("primary")).start()) {
      List<Connection> recipients = new ArrayList<>();
      while (recipients.size() < replicas) {
        recipients.add(primary.connect(replica.address(), roomy).awaitConnected(PATIENCE));
      }
      long start = System.nanoTime();
      replicate(primary, recipients);
      double perSecond = count * 1e9 / (System.nanoTime() - start);
      long copied = primary.counters().getOrDefault(Counter.BYTES_COPIED, 0L);
      System.out.printf(
          Locale.ROOT,
          """
          %s, %,d writes of %s to %d replicas
          rate          %,.0f writes a second, %,.0f MiB/s in all
          bytes copied  %,d for each write, by the primary
          """,
          recipients.getFirst().transport().orElse("no link"),
          count,
          Size.format(size),
          replicas,
          perSecond,
          perSecond * size * replicas / (1 << 20),
          copied / count);
    }
    return 0;
  }

  private void replicate(Messenger primary, List<Connection> recipients)
      throws IOException, InterruptedException {
    Envelope write = new Envelope(0).data(new byte[size]);
    ArrayDeque<CountDownLatch> inFlight = new ArrayDeque<>();
    for (int sent = 0; sent < count || !inFlight.isEmpty(); ) {
      if (sent < count && inFlight.size() < WRITES_IN_FLIGHT) {
        CountDownLatch acknowledged = new CountDownLatch(replicas);
        primary.fanOut(
            recipients,
            write.type(sent++),
            (_, fate) -> {
              if (fate == Fate.ACKNOWLEDGED) {
                acknowledged.countDown();
              }
            });
        inFlight.add(acknowledged);
      } else if (!inFlight.remove().await(PATIENCE.toSeconds(), TimeUnit.SECONDS)) {
        throw new IOException("A replica has not acknowledged a write for a minute");
      }
    }
  }
}
