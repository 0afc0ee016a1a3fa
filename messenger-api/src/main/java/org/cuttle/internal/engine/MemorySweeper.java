package org.cuttle.internal.engine;

import java.util.Comparator;
import java.util.stream.Collectors;
import org.cuttle.internal.budget.MemoryLimit;
import org.cuttle.internal.buffer.BlockCache;
import org.cuttle.internal.buffer.BlockPool;
import org.cuttle.internal.connection.Lifecycle;
import org.cuttle.internal.connection.StallDetector;
import org.cuttle.internal.connection.WorkerConnections;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.WorkerContext;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.settings.Values;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.worker.Signal;
import org.cuttle.internal.worker.Timer;
import org.cuttle.internal.worker.Worker;

/**
 * Takes memory back for one worker. It has the allocator return what lies unused. While memory is
 * short it also sweeps the worker's connections, for idle windows and stalled peers. Only that
 * worker may call it, except where a method says otherwise.
 */
public final class MemorySweeper {
  /** By then idle windows have been recalled, so the shortage is real. */
  private static final int SWEEPS_BEFORE_WARNING = 3;

  private static final int CONNECTIONS_NAMED = 3;

  private final MessengerContext messenger;
  private final WorkerContext context;
  private final WorkerConnections connections;
  private final BlockPool pool;
  private final BlockCache cache;
  private final Timer sweepTimer;
  private final Timer trimTimer;
  private final Signal sweepRequest;
  private final Signal trimRequest;

  /** For how many more sweeps to recall idle credit. It takes two to tell which is idle. */
  private int recallSweeps;

  /** For how many sweeps in a row somebody has been waiting for memory. */
  private int pressedSweeps;

  private long lastSweepNanos;

  MemorySweeper(
      MessengerContext messenger,
      WorkerContext context,
      WorkerConnections connections,
      BlockPool pool,
      BlockCache cache) {
    this.messenger = messenger;
    this.context = context;
    this.connections = connections;
    this.pool = pool;
    this.cache = cache;
    Worker worker = context.worker();
    this.sweepTimer = worker.newTimer(this::sweep);
    this.trimTimer = worker.newTimer(this::trim);
    this.sweepRequest =
        worker.newSignal(
            () -> {
              recallSweeps = 2;
              sweepTimer.fireBy(lastSweepNanos + StallDetector.SWEEP_INTERVAL_NANOS);
            });
    this.trimRequest = worker.newSignal(this::trimSoon);
  }

  /** Says in one line what the memory limit is spent on. */
  public static String describe(MemoryLimit limit) {
    return "Of memoryLimit = %s, there is %s."
        .formatted(Values.showSize(limit.limitBytes()), limit);
  }

  /** Any thread may call it. */
  void onShortage() {
    sweepRequest.raise();
  }

  /** Any thread may call it. */
  void requestTrim() {
    trimRequest.raise();
  }

  void sweepSoon() {
    sweepTimer.fireBy(context.worker().nowNanos() + StallDetector.SWEEP_INTERVAL_NANOS);
  }

  /** Frees what the worker kept for itself. Its loop has ended. */
  void free() {
    context.workspace().releaseScratch(_ -> true);
    cache.close();
  }

  private void trimSoon() {
    trimTimer.fireBy(context.worker().nowNanos() + BlockPool.TRIM_INTERVAL_NANOS);
  }

  private void trim() {
    context.workspace().releaseScratch(pool::pinsSpareCluster);
    boolean more = cache.trim();
    if ((context.index() == 0 && pool.trim()) || more) {
      trimSoon();
    }
  }

  private void sweep() {
    lastSweepNanos = context.worker().nowNanos();
    Settings settings = messenger.settings();
    MemoryLimit limit = messenger.limit();
    boolean hasWaiters = limit.hasWaiters();
    boolean shortage = recallSweeps > 0;
    recallSweeps = Math.max(0, recallSweeps - 1);
    long excess = -settings.partialBytes / settings.workers;
    // Data can be dropped and sent again, but fronts cannot, and must never fill the limit.
    long absentExcess = -Math.min(settings.partialBytes, limit.limitBytes() / 8) / settings.workers;
    for (Lifecycle connection : connections.snapshot()) {
      excess += connection.session().partialMemory();
      absentExcess += connection.isLinked() ? 0 : connection.session().partialFrontMemory();
    }
    boolean pressed = hasWaiters || limit.replies.waiterCount() > 0;
    // There is one more sweep after a shortage ends, to wake the inboxes that were waiting for
    // memory.
    if (shortage || pressed || pressedSweeps > 0 || excess > 0) {
      for (StallDetector each : connections.stallDetectors()) {
        long fronts = each.session().partialFrontMemory();
        excess -= each.sweep(shortage || hasWaiters, hasWaiters || excess > 0, absentExcess > 0);
        absentExcess -= fronts - each.session().partialFrontMemory();
      }
    }
    pressedSweeps = pressed ? pressedSweeps + 1 : 0;
    if (pressedSweeps == SWEEPS_BEFORE_WARNING) {
      messenger
          .warnings()
          .warn(
              Warning.MEMORY_LIMIT,
              "Senders are waiting for memory. " + describe(limit) + largestHolders());
    }
    if (pressed || excess > 0 || recallSweeps > 0) {
      sweepSoon();
    }
    limit.rearm();
  }

  private String largestHolders() {
    return connections.snapshot().stream()
        .filter(each -> each.session().heldMemory() > 0)
        .sorted(Comparator.comparingLong(each -> -each.session().heldMemory()))
        .limit(CONNECTIONS_NAMED)
        .map(
            each ->
                " The messages of %s take %s KiB."
                    .formatted(each.status(), each.session().heldMemory() / 1024))
        .collect(Collectors.joining());
  }
}
