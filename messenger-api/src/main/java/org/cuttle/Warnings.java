package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.time.ZoneId;
import java.util.EnumMap;
import java.util.Map;
import org.agrona.concurrent.NanoClock;
import org.cuttle.memory.Cluster;
import org.cuttle.metrics.Counter;
import org.cuttle.worker.Locality;
import org.cuttle.worker.QuietLog;
import org.jspecify.annotations.Nullable;

/**
 * A messenger's warnings. Each kind has a rate limit of its own, so a flood of one never hides
 * another. Any thread may call it, and it never throws.
 */
final class Warnings {
  enum Kind {
    DIAL_FAILED(Connection.class),
    LINK_LOST(Connection.class),
    CONNECTION_LOST(Connection.class),
    PROTOCOL_BROKEN(Connection.class),
    GAVE_UP(Connection.class),
    EVICTED(Connection.class),
    REMOTE_RESET(Connection.class),
    CLOSED_EARLY(Connection.class),
    UNDELIVERED(Connection.class),
    WINDOW_HELD(Connection.class),
    REPLY_DROPPED(Connection.class),
    GROUP_LEFT(Connection.class),
    WORKER_STUCK(Connection.class),
    JMX(Connection.class),
    MEMORY_LIMIT(Messenger.class),
    NO_HUGE_PAGES(Cluster.class),
    NOT_PLACED(Locality.class),
    CANNOT_ACCEPT(Messenger.class),
    ADDRESS_NOT_CERTIFIED(Messenger.class),
    CALLBACK_THREW(Messenger.class),
    EXECUTOR_FAILED(Messenger.class),
    LEAK(Messenger.class),
    ENGINE_FAILED(Messenger.class),
    WORKER_STOPPED(Messenger.class);

    private final String logger;

    Kind(Class<?> logger) {
      this.logger = logger.getName();
    }
  }

  private final Map<Kind, QuietLog> logs = new EnumMap<>(Kind.class);
  private final Map<Counter, QuietLog> refusals = new EnumMap<>(Counter.class);

  Warnings(NanoClock clock) {
    for (Kind kind : Kind.values()) {
      logs.put(kind, new QuietLog(System.getLogger(kind.logger), clock));
    }
    for (Counter counter : Counter.values()) {
      refusals.put(counter, new QuietLog(System.getLogger(Messenger.class.getName()), clock));
    }
    // Loggers read the time zones' file for their first line. If descriptors have run out by then,
    // that fails, and leaves java.time unusable for the rest of the JVM's life.
    var _ = ZoneId.systemDefault();
  }

  void warn(Kind kind, String line) {
    warn(kind, line, null);
  }

  void warn(Kind kind, String line, @Nullable Throwable cause) {
    requireNonNull(logs.get(kind)).warn(line, cause);
  }

  /** Warns that something was turned away. Its counter is its kind. */
  void refused(Counter counter, String line) {
    requireNonNull(refusals.get(counter)).warn(line);
  }
}
