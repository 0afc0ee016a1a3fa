package org.cuttle.internal.engine;

import java.util.EnumMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.cuttle.Messenger;
import org.cuttle.internal.connection.FanOut;
import org.cuttle.internal.group.Groups;
import org.cuttle.internal.lifecycle.ConnectionTable;
import org.cuttle.internal.lifecycle.Lifecycle;
import org.cuttle.internal.region.Publications;
import org.cuttle.internal.runtime.DispatchExecutor;
import org.cuttle.internal.runtime.Listeners;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.WorkerContext;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.tls.HandshakeExecutor;
import org.cuttle.internal.worker.Worker;
import org.cuttle.metrics.Counter;
import org.cuttle.metrics.PeerMetrics;

/**
 * The internals of a {@link Messenger}. It holds the messenger's parts, and shuts the workers down
 * in order. Any thread may call it.
 */
public final class Engine {
  private static final int STOP_LISTENING_SECONDS = 5;

  private final MessengerContext context;
  private final MessengerMemory memory;
  private final ConnectionTable table;
  private final Listeners listeners;
  private final List<EngineWorker> workers;
  private final Groups groups;
  private final Publications publications;
  private final HandshakeExecutor tlsThreads;
  private final Connector connector;
  private final FanOut fanOut;

  private final Set<EngineWorker> drained = new HashSet<>();

  Engine(
      MessengerContext context,
      MessengerMemory memory,
      ConnectionTable table,
      Listeners listeners,
      List<EngineWorker> workers,
      Groups groups,
      Publications publications,
      HandshakeExecutor tlsThreads) {
    this.context = context;
    this.memory = memory;
    this.table = table;
    this.listeners = listeners;
    this.workers = workers;
    this.groups = groups;
    this.publications = publications;
    this.tlsThreads = tlsThreads;
    this.connector = new Connector(context, table, workers);
    this.fanOut = new FanOut(context.allocator(), memory.sendChunks(), context.counters());
  }

  public MessengerContext context() {
    return context;
  }

  public MessengerMemory memory() {
    return memory;
  }

  public ConnectionTable table() {
    return table;
  }

  public Listeners listeners() {
    return listeners;
  }

  public List<EngineWorker> workers() {
    return workers;
  }

  public Groups groups() {
    return groups;
  }

  public Publications publications() {
    return publications;
  }

  public Connector connector() {
    return connector;
  }

  public FanOut fanOut() {
    return fanOut;
  }

  public Map<Counter, Long> counters() {
    Map<Counter, Long> totals = context.counters().addTo(new EnumMap<>(Counter.class));
    workers.forEach(each -> each.context().counters().addTo(totals));
    totals.put(Counter.CONNECTIONS, (long) table.size());
    List<Lifecycle> connections = table.snapshot();
    for (Counter level : List.of(Counter.QUEUED_BYTES, Counter.PENDING_REQUESTS)) {
      totals.put(level, sum(connections.stream(), level));
    }
    totals.put(Counter.REGIONS_PUBLISHED, (long) publications.size());
    memory.putLevels(totals);
    return totals;
  }

  public void observe(Consumer<? super PeerMetrics> observer) {
    context
        .peerGroups()
        .observe(
            observer,
            (group, level) ->
                sum(
                    table.snapshot().stream().filter(each -> each.status().peerGroup() == group),
                    level));
    table.snapshot().forEach(each -> each.status().peerGroup());
    reviewAll();
  }

  /**
   * Replaces the settings with some that differ only in what may change while running. What senders
   * check takes effect now, and the rest in each connection's next review.
   */
  public void reconfigure(Settings next) {
    next.isReconfigured = true;
    // Under the table's lock, a connection that a throttle wakes finds all the new throttles at
    // once.
    synchronized (context.throttles()) {
      context.current().set(next);
      next.applyTo(context.throttles());
    }
    memory.limit().setLimit(next.memoryBytes);
    table.snapshot().forEach(Lifecycle::onReconfigured);
    workers.forEach(each -> each.worker().post(each.handshakes()::onReconfigured));
  }

  /** Takes every connection off the fast path, until it has seen what has changed. */
  private void reviewAll() {
    table.snapshot().forEach(each -> each.supervisor().requestReview());
  }

  private static long sum(Stream<Lifecycle> connections, Counter level) {
    return connections
        .mapToLong(
            each -> level == Counter.QUEUED_BYTES ? each.queuedBytes() : each.pendingRequests())
        .sum();
  }

  /** Runs one pass of a worker on this thread, and returns how much it did. For simulations. */
  public int step(EngineWorker worker) {
    return worker.worker().step(failureHandler(worker));
  }

  /** The first worker has all the listeners. */
  public void stopListening() {
    WorkerContext first = workers.getFirst().context();
    CompletableFuture<Boolean> stopped = new CompletableFuture<>();
    Runnable stop =
        () -> {
          first.drivers().stopListening();
          stopped.complete(true);
        };
    if (first.worker().post(stop) && !context.owner().isOnWorker()) {
      var _ = stopped.completeOnTimeout(false, STOP_LISTENING_SECONDS, TimeUnit.SECONDS).join();
    }
  }

  public void beginDrain(long timeoutNanos) {
    if (context.workers().markDraining()) {
      reviewAll();
      new Drain(this, timeoutNanos).begin();
    }
  }

  public void beginClose() {
    if (connector.close()) {
      groups.leaveAll();
      workers.forEach(each -> each.worker().post(() -> each.shutDown(() -> onDrained(each))));
    }
  }

  /**
   * Waits for the workers and the last callbacks, unless the caller is one of those. The close may
   * take {@code drainNanos} to begin.
   */
  public void awaitClosed(Runner runner, long drainNanos) {
    CloseWait wait = new CloseWait(workers, runner, drainNanos + context.settings().closeNanos);
    DispatchExecutor executor = context.executor();
    if ((executor != null && executor.isCurrent()) || !runner.prepareToWait()) {
      return;
    }
    List<EngineWorker> stuck = wait.awaitWorkers();
    if (stuck.isEmpty() && executor != null) {
      wait.awaitCallbacks(executor);
    }
    beginClose(); // If all the workers of a drain are blocked, none of them has begun the close.
    for (EngineWorker each : stuck) {
      runner.reportStuck(each);
      onDrained(each); // The other workers must not wait for it.
    }
  }

  /** Called once, after the last worker has stopped. */
  public void free() {
    memory.free();
    tlsThreads.close();
  }

  Worker.FailureHandler failureHandler(EngineWorker worker) {
    return new LoopFailures(worker);
  }

  synchronized void onDrained(EngineWorker worker) {
    if (drained.add(worker) && drained.size() == workers.size()) {
      workers.forEach(each -> each.worker().post(each::finish));
    }
  }

  private final class LoopFailures implements Worker.FailureHandler {
    private final EngineWorker worker;

    LoopFailures(EngineWorker worker) {
      this.worker = worker;
    }

    @Override
    public void onFailure(Throwable thrown) {
      try {
        worker.abortAll(thrown);
      } catch (Throwable e) {
        // The heap is full. Every connection has been stopped, and the handshakes will time out.
      } finally {
        context.failures().report(thrown);
      }
    }

    @Override
    public void onGivingUp(Throwable thrown) {
      String text =
          "Worker %s of '%s' cannot go on, so the messenger is closing"
              .formatted(worker.context().index(), context.settings().name);
      onFailure(new IllegalStateException(text, thrown));
      context.warnings().warn(Warning.WORKER_STOPPED, text, thrown);
      beginClose();
    }
  }
}
