package org.cuttle.internal.telemetry;

import static java.util.Objects.requireNonNull;

import java.time.ZoneId;
import java.util.HashMap;
import java.util.Map;
import org.agrona.concurrent.NanoClock;
import org.cuttle.Messenger;
import org.cuttle.memory.log.Loggers;
import org.cuttle.metrics.Counter;
import org.jspecify.annotations.Nullable;

/** Logs a messenger's warnings. Any thread may call it, and it never throws. */
public final class Warnings {
  /** The keys are each {@link Warning}, and each {@link Counter} for its refusals. */
  private final Map<Enum<?>, RateLimitedLogger> logs = new HashMap<>();

  public Warnings(NanoClock clock) {
    for (Warning kind : Warning.values()) {
      logs.put(kind, new RateLimitedLogger(Loggers.get(kind.loggerName), clock));
    }
    for (Counter counter : Counter.values()) {
      logs.put(counter, new RateLimitedLogger(Loggers.get(Messenger.class.getName()), clock));
    }
    // Loggers read the time zones' file for their first line. If descriptors have run out by then,
    // that fails, and leaves java.time unusable for the rest of the JVM's life.
    var _ = ZoneId.systemDefault();
  }

  public void warn(Warning kind, String line) {
    warn(kind, line, null);
  }

  public void warn(Warning kind, String line, @Nullable Throwable cause) {
    requireNonNull(logs.get(kind)).warn(line, cause);
  }

  /** Warns that an incoming link was turned away, for a reason that {@code counter} counts. */
  public void refused(Counter counter, String line) {
    requireNonNull(logs.get(counter)).warn(line, null);
  }
}
