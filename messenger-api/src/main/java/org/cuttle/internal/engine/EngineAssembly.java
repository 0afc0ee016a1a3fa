package org.cuttle.internal.engine;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.random.RandomGenerator;
import org.agrona.concurrent.NanoClock;
import org.cuttle.Envelope;
import org.cuttle.Messenger;
import org.cuttle.internal.budget.ThrottleTable;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.buffer.BlockCache;
import org.cuttle.internal.frame.InstanceKey;
import org.cuttle.internal.group.Groups;
import org.cuttle.internal.handshake.Handshakes;
import org.cuttle.internal.lifecycle.ConnectionTable;
import org.cuttle.internal.lifecycle.WorkerConnections;
import org.cuttle.internal.region.Publications;
import org.cuttle.internal.request.Seniority;
import org.cuttle.internal.runtime.DispatchExecutor;
import org.cuttle.internal.runtime.Drivers;
import org.cuttle.internal.runtime.EngineFailures;
import org.cuttle.internal.runtime.Listeners;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.Transports;
import org.cuttle.internal.runtime.UserTasks;
import org.cuttle.internal.runtime.Watchdog;
import org.cuttle.internal.runtime.WorkerContext;
import org.cuttle.internal.runtime.WorkerShutdown;
import org.cuttle.internal.runtime.Workers;
import org.cuttle.internal.session.Workspace;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.internal.telemetry.PeerGroups;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.telemetry.Warnings;
import org.cuttle.internal.tls.HandshakeExecutor;
import org.cuttle.internal.tls.TlsWorkspace;
import org.cuttle.internal.worker.Worker;
import org.cuttle.memory.LeakDetector;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.Incoming;

/**
 * Makes an {@link Engine}: first the parts that all workers have in common, and then each worker's
 * own parts. It runs on the thread that builds the messenger. Afterwards the worker that listens
 * calls it, to pass each incoming link to a worker.
 */
public final class EngineAssembly {
  private final Settings settings;

  private final List<Worker> loops = new ArrayList<>();
  private final List<EngineWorker> workers = new ArrayList<>();
  private final ConnectionTable table = new ConnectionTable();
  private final HandshakeExecutor tlsThreads;
  private final MessengerMemory memory;
  private final MessengerContext messenger;

  private EngineAssembly(
      Messenger owner, Settings settings, NanoClock clock, RandomGenerator random)
      throws IOException {
    this.settings = settings;

    this.tlsThreads = new HandshakeExecutor(settings.name);
    Counters counters = new Counters();
    Warnings warnings = new Warnings(clock);
    Consumer<Throwable> onLeak =
        origin -> {
          counters.addFromAnyThread(Counter.LEAKS, 1);
          warnings.warn(Warning.LEAK, "A buffer of '" + settings.name + "' has leaked", origin);
        };
    for (String missing : settings.missingBareSchemes()) {
      warnings.warn(
          Warning.SETTING_IGNORED,
          "bareSchemes names " + missing + ", and no such transport is found. Add its jar.");
    }
    LeakDetector leaks = settings.leakDetection ? new LeakDetector(onLeak) : null;
    this.memory = new MessengerMemory(settings, warnings, leaks);
    this.messenger =
        new MessengerContext(
            owner,
            new AtomicReference<>(settings),
            clock,
            random,
            settings.repeatable ? new Random(settings.name.hashCode()) : random,
            random.nextLong(),
            new InstanceKey(),
            counters,
            warnings,
            new PeerGroups(settings.configuredTypes(), warnings),
            new EngineFailures(settings, counters, warnings),
            memory.limit(),
            settings.allocators.apply(memory.pool()),
            memory.registry(),
            new ThrottleTable(),
            new Transports(settings, memory.clusters()),
            new Workers(settings.name, loops),
            new Watchdog(),
            settings.executor == null
                ? null
                : new DispatchExecutor(settings.executor, settings.spareExecutor, warnings),
            leaks);
  }

  /**
   * Fills the memory and binds the addresses. No worker runs until the engine is started or
   * stepped.
   *
   * @param random must be thread-safe, unless one thread steps all the workers
   */
  public static Engine assemble(
      Messenger owner, Settings settings, NanoClock clock, RandomGenerator random)
      throws IOException {
    return new EngineAssembly(owner, settings, clock, random).assemble();
  }

  private Engine assemble() throws IOException {
    settings.applyTo(messenger.throttles());
    if (settings.hasPeerPolicy()) {
      messenger.key().prepare();
    }
    List<WorkerContext> contexts = new ArrayList<>();
    List<BlockCache> caches = new ArrayList<>();
    for (int index = 0; index < settings.workers; index++) {
      Worker worker = new Worker(messenger.clock());
      loops.add(worker);
      caches.add(memory.pool().newCache(worker::isCurrent));
      contexts.add(newContext(index, worker, settings.allocators.apply(caches.getLast())));
    }
    Listeners listeners = bind(contexts.getFirst());

    Seniority seniority = new Seniority();
    Publications publications = new Publications(messenger);
    for (WorkerContext context : contexts) {
      var connections = new WorkerConnections(messenger, context, table, seniority, publications);
      var sweeper =
          new MemorySweeper(
              messenger,
              context,
              connections,
              seniority,
              memory.pool(),
              caches.get(context.index()));

      memory.add(sweeper);
      workers.add(
          new EngineWorker(
              context,
              connections,
              new Handshakes(messenger, context, table, connections, listeners)));
    }
    return new Engine(
        messenger,
        memory,
        table,
        listeners,
        workers,
        new Groups(messenger, contexts),
        publications,
        tlsThreads);
  }

  private WorkerContext newContext(int index, Worker worker, Allocator allocator) {
    Counters counters = new Counters();
    UserTasks tasks = new UserTasks(worker, messenger.clock(), messenger.warnings());
    return new WorkerContext(
        index,
        worker,
        tasks,
        counters,
        allocator,
        new Workspace(memory.sendChunks(), allocator, memory.limit()),
        settings.tls == null
            ? null
            : new TlsWorkspace(
                settings.tls, settings.clientCertificates, worker, allocator, tlsThreads),
        new Drivers(
            messenger,
            worker,
            counters,
            memory.readBuffer(index),
            memory::allocateForTransport,
            memory.limit(),
            this::accept),
        new WorkerShutdown(worker, tasks),
        new Envelope(0));
  }

  private Listeners bind(WorkerContext first) throws IOException {
    try {
      return Listeners.bind(settings, messenger.transports(), first.drivers());
    } catch (IOException | RuntimeException e) {
      first.drivers().stopListening();
      first.worker().close(messenger.failures()::report);
      memory.free();
      throw e;
    }
  }

  private void accept(String scheme, int workerHint, Incoming incoming) {
    EngineWorker chosen =
        workers.get(workerHint < 0 ? messenger.workers().next(1) : workerHint % workers.size());
    if (!settings.servesPeers
        || !chosen.worker().post(() -> chosen.handshakes().accept(scheme, incoming))) {
      incoming.discard();
    }
  }
}
