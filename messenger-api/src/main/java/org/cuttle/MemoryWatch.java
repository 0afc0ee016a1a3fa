package org.cuttle;

import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Collectors;
import org.cuttle.budget.MemoryLimit;
import org.cuttle.buffer.BlockCache;
import org.cuttle.buffer.BlockPool;
import org.cuttle.session.Session;
import org.cuttle.worker.Signal;
import org.cuttle.worker.Timer;
import org.cuttle.worker.Worker;

/**
 * Takes memory back for one worker. It has the allocator return what lies unused, and while memory
 * is short it sweeps the worker's connections for idle windows and stalled peers. It costs nothing
 * while there is neither. Owned by its worker, but for the requests.
 */
final class MemoryWatch {
  static final long SWEEP_INTERVAL_NANOS = 250_000_000;

  /** By then idle windows have been recalled, so the shortage is real. */
  private static final int SWEEPS_BEFORE_WARNING = 3;

  private static final int CONNECTIONS_NAMED = 3;

  private final Station station;
  private final Collection<Connection> connections;
  private final BlockCache cache;
  private final Timer sweepTimer;
  private final Timer trimTimer;
  private final Signal sweepRequest;
  private final Signal trimRequest;

  /** For how many more sweeps to recall idle credit. It takes two to tell which is idle. */
  private int recallSweeps;

  private int pressedSweeps;
  private long lastSweepNanos;

  MemoryWatch(
      Station station, Worker worker, Collection<Connection> connections, BlockCache cache) {
    this.station = station;
    this.connections = connections;
    this.cache = cache;
    this.sweepTimer = worker.newTimer(this::sweep);
    this.trimTimer = worker.newTimer(this::trim);
    this.sweepRequest =
        worker.newSignal(
            () -> {
              recallSweeps = 2;
              sweepTimer.fireBy(lastSweepNanos + SWEEP_INTERVAL_NANOS);
            });
    this.trimRequest = worker.newSignal(this::trimSoon);
  }

  /** Any thread may call it. */
  void onShortage() {
    sweepRequest.raise();
  }

  /** Any thread may call it. */
  void requestTrim() {
    trimRequest.raise();
  }

  /**
   * A message has arrived in part. Sweeps go on while such messages are over {@code partialMemory}.
   */
  void watchPartials() {
    sweepSoon();
  }

  private void sweepSoon() {
    sweepTimer.fireBy(station.worker.nowNanos() + SWEEP_INTERVAL_NANOS);
  }

  private void trimSoon() {
    trimTimer.fireBy(station.worker.nowNanos() + BlockPool.TRIM_INTERVAL_NANOS);
  }

  private void trim() {
    station.workspace.releaseScratch(station.engine.pool::pinsSpareCluster);
    boolean more = cache.trim();
    if ((station.index == 0 && station.engine.pool.trim()) || more) {
      trimSoon();
    }
  }

  private void sweep() {
    lastSweepNanos = station.worker.nowNanos();
    Engine engine = station.engine;
    MemoryLimit limit = engine.limit;
    boolean hasWaiters = limit.hasWaiters();
    boolean shortage = recallSweeps > 0;
    recallSweeps = Math.max(0, recallSweeps - 1);
    long partialBytes = 0;
    long absentBytes = 0;
    for (Connection connection : connections) {
      Session session = connection.lifecycle.session();
      partialBytes += session.partialMemory();
      absentBytes += connection.lifecycle.isLinked() ? 0 : session.partialFrontMemory();
    }
    long excess = partialBytes - engine.settings.partialBytes / engine.settings.workers;
    // Data can be dropped and sent again, but fronts cannot, and must never fill the limit.
    long absentExcess =
        absentBytes
            - Math.min(engine.settings.partialBytes, limit.limitBytes() / 8)
                / engine.settings.workers;
    boolean pressed = hasWaiters || limit.replies.waiterCount() > 0;
    // One more after a shortage ends, for the inboxes that were waiting for that.
    if (shortage || pressed || pressedSweeps > 0 || excess > 0) {
      for (Connection connection : List.copyOf(connections)) {
        long fronts = connection.lifecycle.session().partialFrontMemory();
        long freed =
            connection.stalls.sweep(
                shortage || hasWaiters, hasWaiters || excess > 0, absentExcess > 0);
        excess -= freed;
        absentExcess -= fronts - connection.lifecycle.session().partialFrontMemory();
      }
    }
    pressedSweeps = pressed ? pressedSweeps + 1 : 0;
    if (pressedSweeps == SWEEPS_BEFORE_WARNING) {
      engine.warnings.warn(
          Warnings.Kind.MEMORY_LIMIT,
          "Senders are waiting for memory. " + Dump.memory(engine) + largestHolders());
    }

    if (pressed || excess > 0 || recallSweeps > 0) {
      sweepSoon();
    }

    limit.rearm();
  }

  private String largestHolders() {
    return connections.stream()
        .filter(each -> each.lifecycle.session().heldMemory() > 0)
        .sorted(
            Comparator.comparingLong((Connection each) -> each.lifecycle.session().heldMemory())
                .reversed())
        .limit(CONNECTIONS_NAMED)
        .map(
            each ->
                " The messages of "
                    + each
                    + " take "
                    + each.lifecycle.session().heldMemory() / 1024
                    + " KiB.")
        .collect(Collectors.joining());
  }
}
