package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import org.cuttle.internal.runtime.WorkerContext;
import org.cuttle.internal.runtime.WorkerShutdown;
import org.cuttle.internal.telemetry.Counters;
import org.jspecify.annotations.Nullable;

/** The connections that one worker runs. Only that worker may call it. */
public final class WorkerConnections {
  private final Counters counters;
  private final WorkerShutdown shutdown;
  private final long silenceNanos;
  private final Map<Lifecycle, StallDetector> all = new LinkedHashMap<>();
  private final Abort abort = new Abort();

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

  /**
   * Stops every connection, and leaves each to end at its next review. The cause may be that the
   * heap is full, so this allocates nothing.
   */
  public void abortAll(Throwable thrown) {
    abort.cause = thrown;
    all.forEach(abort);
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

  private static final class Abort implements BiConsumer<Lifecycle, StallDetector> {
    @Nullable Throwable cause;

    @Override
    public void accept(Lifecycle connection, StallDetector unused) {
      try {
        connection.supervisor().abort(requireNonNull(cause));
      } catch (Throwable e) {
        // Its review was requested first, and will finish the job. The others must still be
        // stopped.
      }
    }
  }
}
