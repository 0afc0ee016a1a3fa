package org.cuttle.internal.telemetry;

import static java.lang.System.Logger.Level.WARNING;

import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import org.agrona.concurrent.NanoClock;
import org.jspecify.annotations.Nullable;

/**
 * Logs warnings at a limited rate, because a peer can cause them at will. It lets a burst of five
 * lines through, and after that one line every ten seconds. Any thread may call it.
 */
public final class RateLimitedLogger {
  private static final long INTERVAL_NANOS = 10_000_000_000L;
  private static final int BURST = 5;

  private final Logger log;
  private final NanoClock clock;
  private long paidUntilNanos;
  private long suppressed;

  public RateLimitedLogger(Logger log, NanoClock clock) {
    this.log = log;
    this.clock = clock;
    this.paidUntilNanos = clock.nanoTime();
  }

  /** Logs a line. A logger that throws loses that line, and harms nothing else. */
  public static void safely(Logger log, Level level, String line, @Nullable Throwable cause) {
    try {
      log.log(level, line, cause);
    } catch (Throwable loggerFailed) {
      // There is nowhere left to report it.
    }
  }

  public synchronized void warn(String line, @Nullable Throwable cause) {
    long now = clock.nanoTime();
    if (paidUntilNanos - now > (BURST - 1) * INTERVAL_NANOS) {
      suppressed++;
      return;
    }
    paidUntilNanos = Math.max(paidUntilNanos, now) + INTERVAL_NANOS;
    safely(
        log,
        WARNING,
        suppressed == 0 ? line : line + " (" + suppressed + " such lines left out)",
        cause);
    suppressed = 0;
  }
}
