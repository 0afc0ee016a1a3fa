package org.cuttle.internal.engine;

import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.cuttle.internal.budget.MemoryLimit;
import org.cuttle.internal.buffer.BlockCache;
import org.cuttle.internal.buffer.BlockPool;
import org.cuttle.internal.lifecycle.StallDetector;
import org.cuttle.internal.lifecycle.WorkerConnections;
import org.cuttle.internal.request.Seniority;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.WorkerContext;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.worker.Signal;
import org.cuttle.internal.worker.Timer;
import org.cuttle.internal.worker.Worker;

/**
 * Takes unused memory back, for one worker. It <i>trims</i> the allocator, which gives the system
 * the memory that has lain unused. While memory is short it also <i>sweeps</i> the worker's
 * connections, to recall the credit of idle windows and to evict peers that have stalled. Only that
 * worker may call it, except where a method says otherwise.
 */
public final class MemorySweeper {
  /**
   * A peer is evicted only when somebody has starved for this many sweeps in a row. By then idle
   * credit has been recalled, so the shortage is real.
   */
  private static final int SWEEPS_BEFORE_EVICTING = 4;

  private final MessengerContext messenger;
  private final WorkerContext context;
  private final WorkerConnections connections;
  private final Seniority seniority;
  private final BlockPool pool;
  private final BlockCache cache;
  private final Timer sweepTimer;
  private final Timer trimTimer;
  private final Signal sweepRequest;
  private final Signal trimRequest;

  /**
   * For how many more sweeps to go on. It takes three sweeps to find idle credit and get it back.
   */
  private int dueSweeps;

  /** For how many sweeps in a row somebody who holds nothing has been waiting. */
  private int starvedSweeps;

  /** For how many sweeps in a row somebody has been waiting, and nobody has been served. */
  private int stalledSweeps;

  private long servedSeen;

  private long lastSweepNanos;

  MemorySweeper(
      MessengerContext messenger,
      WorkerContext context,
      WorkerConnections connections,
      Seniority seniority,
      BlockPool pool,
      BlockCache cache) {
    this.seniority = seniority;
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
              dueSweeps = 3;
              sweepTimer.fireBy(lastSweepNanos + StallDetector.SWEEP_INTERVAL_NANOS);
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
    MemoryLimit limit = messenger.limit();
    List<StallDetector> all = connections.stallDetectors();
    boolean mayEvict = limit.keepsRule(3);
    boolean othersWait = mayEvict && (limit.hasWaiters() || limit.isStarving());
    all.forEach(StallDetector::noteProgress);
    // Sweeping a stopped peer moves its answers out of the WANTED tier, and the ledger at once
    // grants the freed memory to the next peer that waits for WANTED memory. That peer may have
    // stopped too. So the peers that hold no WANTED memory are swept first, which takes the stopped
    // ones among them out of the line of waiters before any memory is freed.
    Map<Boolean, List<StallDetector>> byWanted =
        all.stream().collect(Collectors.partitioningBy(StallDetector::hasWantedAnswers));
    Stream.of(false, true)
        .map(byWanted::get)
        .flatMap(List::stream)
        .forEach(each -> each.sweep(othersWait));
    starvedSweeps = limit.isStarving() ? starvedSweeps + 1 : 0;
    if (mayEvict && starvedSweeps >= SWEEPS_BEFORE_EVICTING) {
      evict(all, limit);
    }
    if (context.index() == 0) {
      seniority.sweep();
      watchForStall(limit);
    }
    dueSweeps = Math.max(dueSweeps - 1, limit.isShort() ? 1 : 0);
    if (dueSweeps > 0) {
      sweepTimer.fireBy(lastSweepNanos + StallDetector.SWEEP_INTERVAL_NANOS);
    }
    limit.rearm();
  }

  /** Evicts peers that have stopped, the absent and the largest first, until nobody starves. */
  private void evict(List<StallDetector> all, MemoryLimit limit) {
    List<StallDetector> stopped =
        all.stream()
            .filter(each -> each.evictableBytes() > 0)
            .sorted(
                Comparator.comparing(StallDetector::isAbsent)
                    .thenComparingLong(StallDetector::evictableBytes)
                    .reversed())
            .toList();
    long bytes =
        stopped.stream().mapToLong(StallDetector::evictableBytes).sum()
            * messenger.settings().workers;
    // If the stopped peers hold little, they are not why others wait, and a session must not be
    // lost for nothing.
    boolean matters = 2 * bytes >= limit.freeBytes();
    for (int i = 0; i < stopped.size() && matters && limit.isStarving(); i++) {
      stopped.get(i).evict();
    }
  }

  /** Waiting is normal. It is worth a warning only if nobody's wait has ended for a long time. */
  private void watchForStall(MemoryLimit limit) {
    stalledSweeps = limit.hasWaiters() && limit.served() == servedSeen ? stalledSweeps + 1 : 0;
    servedSeen = limit.served();
    if (stalledSweeps
        == Math.ceilDiv(messenger.settings().silenceNanos, StallDetector.SWEEP_INTERVAL_NANOS)
            + SWEEPS_BEFORE_EVICTING) {
      messenger
          .warnings()
          .warn(
              Warning.MEMORY_LIMIT,
              "Senders have long been waiting for memory, and none has come back. " + limit);
      if (!seniority.isEmpty()) {
        // Replies that nobody can reach give their memory back only when they are collected.
        messenger.settings().collector.run();
      }
    }
  }
}
