package org.cuttle.internal.connection;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.cuttle.internal.runtime.WorkerContext;
import org.cuttle.internal.runtime.WorkerShutdown;
import org.cuttle.internal.telemetry.Counters;

/** The connections that one worker runs. Only that worker may call it. */
public final class WorkerConnections {
  private final Counters counters;
  private final WorkerShutdown shutdown;
  private final long silenceNanos;
  private final Map<Lifecycle, StallDetector> all = new LinkedHashMap<>();

  public WorkerConnections(WorkerContext context, long silenceNanos) {
    this.counters = context.counters();
    this.shutdown = context.shutdown();
    this.silenceNanos = silenceNanos;
  }

  public List<Lifecycle> snapshot() {
    return List.copyOf(all.keySet());
  }

  public List<StallDetector> stallDetectors() {
    return List.copyOf(all.values());
  }

  void add(Lifecycle connection) {
    if (all.putIfAbsent(connection, new StallDetector(connection, silenceNanos)) == null) {
      counters.include(connection.status().counters());
      shutdown.await(connection);
      if (shutdown.hasBegun()) {
        connection.status().handle().close();
      }
    }
  }

  void remove(Lifecycle connection) {
    all.remove(connection);
    counters.absorb(connection.status().counters());
    shutdown.onDrained(connection);
  }
}
