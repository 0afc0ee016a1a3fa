package org.cuttle.examples.ping;

import java.io.IOException;
import java.time.Duration;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.Policy;
import org.cuttle.examples.terminal.Terminal;

/** One run of a {@link Pinger}: connects, shows progress, and reports. */
public final class PingRun {
  /** How long a lossless ping waits for an absent peer, and any ping for a missing echo. */
  private static final Duration PATIENCE = Duration.ofMinutes(1);

  private static final long TICK_MILLIS = 500;

  private PingRun() {}

  /** Returns the exit status, or throws what cut the run short. */
  public static int run(MessengerBuilder builder, Address address, PingOptions options)
      throws IOException, InterruptedException {
    Pinger pinger = new Pinger(options);
    Policy policy =
        options.policy == PingOptions.Kind.LOSSY ? Policy.lossyClient() : Policy.losslessClient();
    Connection connection;
    Optional<String> trouble;
    try (Messenger ping = builder.dispatcher(pinger).sessionTimeout(PATIENCE).start()) {
      connection = ping.connect(address, policy.withLanes(1));
      trouble = watch(pinger, connection, !options.json);
    }
    Report report = new Report(options, pinger, connection.reconnects());
    if (options.json) {
      System.out.println(report.json());
    } else if (pinger.tally.sent > 0) {
      System.out.print(report.text());
    }
    if (trouble.isPresent()) {
      throw new IOException(trouble.get());
    }
    return pinger.tally.isPerfect() ? 0 : 1;
  }

  private static Optional<String> watch(Pinger pinger, Connection connection, boolean show)
      throws InterruptedException {
    boolean terminal = Terminal.isAttached();
    long seen = 0;
    for (long stalledMillis = 0; ; ) {
      try {
        Optional<String> trouble = pinger.done.get(TICK_MILLIS, TimeUnit.MILLISECONDS);
        System.err.print(show && terminal ? "\r\033[K" : "");
        return trouble;
      } catch (ExecutionException e) {
        throw new IllegalStateException(e);
      } catch (TimeoutException stillRunning) {
        long now = pinger.progress.get();
        boolean stalled = now == seen && connection.transport().isPresent();
        stalledMillis = stalled ? stalledMillis + TICK_MILLIS : 0;
        if (stalledMillis >= PATIENCE.toMillis()) {
          pinger.giveUp(connection, connection + " is alive, but has echoed nothing for a minute");
        }
        if (show && now > 0) {
          System.err.printf(
              Locale.ROOT,
              terminal ? "\r\033[K%s  %,d echoes  %,d a second" : "%s  %,d echoes  %,d a second%n",
              connection.transport().orElse("(no link)"),
              now,
              (now - seen) * 1000 / TICK_MILLIS);
        }
        seen = now;
      }
    }
  }
}
