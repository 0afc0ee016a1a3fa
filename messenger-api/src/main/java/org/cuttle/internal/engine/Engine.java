package org.cuttle.internal.engine;

import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.Messenger;
import org.cuttle.internal.connection.ConnectionTable;
import org.cuttle.internal.connection.FanOut;
import org.cuttle.internal.group.Groups;
import org.cuttle.internal.runtime.DispatchExecutor;
import org.cuttle.internal.runtime.Listeners;
import org.cuttle.internal.runtime.Locality;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.Waits;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.tls.HandshakeExecutor;
import org.cuttle.internal.worker.Worker;
import org.cuttle.metrics.Counter;

/**
 * What stands behind a {@link Messenger}. It runs the workers and shuts them down. Any thread may
 * call it.
 */
public final class Engine {
  /** Beyond the close time-out, for farewells and for a device to give its buffers back. */
  private static final long STOP_MARGIN_NANOS = 30_000_000_000L;

  private final MessengerContext context;
  private final MessengerMemory memory;
  private final ConnectionTable table;
  private final Listeners listeners;
  private final List<EngineWorker> workers;
  private final Groups groups;
  private final HandshakeExecutor tlsThreads;
  private final Connector connector;
  private final FanOut fanOut;
  private final List<Thread> threads = new ArrayList<>();
  private final Set<EngineWorker> drained = new HashSet<>();

  Engine(
      MessengerContext context,
      MessengerMemory memory,
      ConnectionTable table,
      Listeners listeners,
      List<EngineWorker> workers,
      Groups groups,
      HandshakeExecutor tlsThreads) {
    this.context = context;
    this.memory = memory;
    this.table = table;
    this.listeners = listeners;
    this.workers = workers;
    this.groups = groups;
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
    memory.putLevels(totals);
    return totals;
  }

  /** Gives each worker a thread. The last to stop runs {@code onStopped}. */
  public void start(Runnable onStopped) {
    AtomicInteger running = new AtomicInteger(workers.size());
    for (EngineWorker worker : workers) {
      Runnable loop =
          () -> {
            try {
              run(worker);
            } finally {
              onDrained(worker); // If it gave up, the others must not wait for it.
              if (running.decrementAndGet() == 0) {
                free();
                onStopped.run();
              }
            }
          };
      String name = "cuttle-" + context.settings().name + "-" + worker.context().index();
      threads.add(Thread.ofPlatform().daemon(false).name(name).unstarted(loop));
    }
    threads.forEach(Thread::start);
  }

  /** Runs one pass of a worker on this thread, and returns how much it did. For simulations. */
  public int step(EngineWorker worker) {
    return worker.worker().step(new LoopFailures(worker));
  }

  public void beginClose() {
    if (connector.close()) {
      groups.leaveAll();
      workers.forEach(each -> each.worker().post(() -> each.shutDown(() -> onDrained(each))));
    }
  }

  /** Waits for the workers and the last callbacks, unless the caller is one of those. */
  public void awaitClosed() {
    DispatchExecutor executor = context.executor();
    if (context.workers().isCurrent() || (executor != null && executor.isCurrent())) {
      return;
    }
    long closeNanos = context.settings().closeNanos;
    for (Thread thread : threads) {
      Waits.uninterruptibly(
          closeNanos + STOP_MARGIN_NANOS, nanos -> thread.join(Duration.ofNanos(nanos)));
      if (thread.isAlive()) {
        context
            .warnings()
            .warn(
                Warning.WORKER_STUCK,
                thread.getName() + " has not stopped. Is a callback blocking it?");
      }
    }
    if (executor != null) {
      Waits.uninterruptibly(closeNanos, executor::awaitIdle);
    }
  }

  /** Called once, after the last worker has stopped. */
  public void free() {
    memory.free();
    tlsThreads.close();
  }

  private void run(EngineWorker worker) {
    List<Integer> cpus = context.settings().cpus;
    if (!cpus.isEmpty()) {
      Locality.pinCurrentThread(
          cpus.get(worker.context().index() % cpus.size()), context.warnings());
    }
    worker.worker().run(context.settings().spinNanos, new LoopFailures(worker));
  }

  private synchronized void onDrained(EngineWorker worker) {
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
        // Either the loop fails again and this is tried again, or the next review sees to the rest.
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
