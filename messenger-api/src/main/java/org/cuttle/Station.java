package org.cuttle;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.buffer.Allocator;
import org.cuttle.buffer.BlockCache;
import org.cuttle.frame.Greeting;
import org.cuttle.frame.Token;
import org.cuttle.metrics.Counter;
import org.cuttle.session.Parcel;
import org.cuttle.session.Workspace;
import org.cuttle.text.Text;
import org.cuttle.tls.TlsWorkspace;
import org.cuttle.transport.Driver;
import org.cuttle.transport.DriverHost;
import org.cuttle.transport.Incoming;
import org.cuttle.worker.Signal;
import org.cuttle.worker.Timer;
import org.cuttle.worker.Worker;
import org.jspecify.annotations.Nullable;

/** One worker, with the drivers and connections that it owns. */
final class Station implements Worker.FailureHandler {
  /**
   * For each worker: tasks that wait to run, and apart from those, scheduled ones that wait for
   * their time.
   */
  private static final int MAX_TASKS = 4096;

  private static final int MAX_SCHEDULED = 1 << 20;

  final Engine engine;
  final int index;
  final Handoffs handoffs;
  final Counters counters = new Counters();
  final Worker worker;
  final Workspace workspace;

  final MemoryWatch memoryWatch;

  /** For this worker's thread alone. */
  final Allocator allocator;

  /** For the sends that take no envelope. */
  final Envelope spare = new Envelope(0);

  final Parcel forwarded = new Parcel();

  private record Listening(Driver driver, InetSocketAddress address) {}

  private final LandedMessage[] landed;
  private final ByteBuffer readBuffer;
  private final BlockCache cache;
  private final AtomicInteger waitingTasks = new AtomicInteger();

  /** The size of {@link #scheduled}, for other threads. */
  private final AtomicInteger scheduledTasks = new AtomicInteger();

  private final Map<String, Driver> drivers = new HashMap<>();
  private final List<Listening> listening = new ArrayList<>();
  private final Set<Connection> connections = new LinkedHashSet<>();
  private final LinkedHashSet<Acceptance> handshakes = new LinkedHashSet<>();
  private final Set<CompletableFuture<?>> scheduled = new LinkedHashSet<>();
  private final Set<Membership> memberships = new HashSet<>();
  private @Nullable TlsWorkspace tlsWorkspace;
  private int landings;
  private int wires;
  private boolean closing;
  private volatile boolean stopped;

  @SuppressWarnings("NullAway") // The parts store this reference, and use it only later.
  Station(Engine engine, int index, ByteBuffer readBuffer) {
    this.engine = engine;
    this.index = index;
    this.readBuffer = readBuffer;
    this.handoffs = new Handoffs(engine.allocator, this::wake);
    this.worker = new Worker(engine.clock, handoffs, this);
    this.cache = engine.pool.newCache(worker::isCurrent);
    this.allocator = engine.settings.allocators.apply(cache);
    this.workspace = new Workspace(engine.sendChunks, allocator, engine.limit);
    this.memoryWatch = new MemoryWatch(this, worker, connections, cache);
    this.landed = new LandedMessage[] {new LandedMessage(worker), new LandedMessage(worker)};
  }

  Driver driver(String scheme) throws IOException {
    Driver driver = drivers.get(scheme);
    if (driver == null) {
      driver = engine.transports.open(scheme).newDriver(new Host(scheme));
      drivers.put(scheme, driver);
      worker.add(driver);
    }
    return driver;
  }

  InetSocketAddress listen(String scheme, InetSocketAddress address) throws IOException {
    Driver driver = driver(scheme);
    InetSocketAddress bound = driver.listen(address);
    listening.add(new Listening(driver, bound));
    return bound;
  }

  /**
   * Two objects take turns, so that a batch of messages that were not retained throws when it is
   * read.
   */
  LandedMessage nextLanded() {
    return landed[landings++ & 1];
  }

  TlsWorkspace tlsWorkspace() {
    if (tlsWorkspace == null) {
      tlsWorkspace = new TlsWorkspace(worker, allocator, engine.slowWork);
    }
    return tlsWorkspace;
  }

  Greeting greeting(Token token, int flags, int lane) {
    Settings settings = engine.settings;
    return new Greeting(
        Greeting.FEATURES,
        engine.instance,
        token,
        flags,
        index,
        lane,
        settings.maxMessageBytes,
        settings.maxFrontBytes,
        Math.clamp(settings.silenceNanos / 1_000_000, 1, Integer.MAX_VALUE),
        settings.applicationVersion,
        settings.cluster,
        settings.name,
        settings.type,
        engine.listeners.advertised(),
        engine.listeners.schemes());
  }

  /** Any thread may call it. */
  void execute(Runnable task) {
    // Counted before it looks, so that a worker which is stopping waits for it.
    if (waitingTasks.incrementAndGet() > MAX_TASKS || stopped) {
      onTaskGone();
      throw new RejectedExecutionException(
          stopped
              ? "The messenger is closed"
              : "The worker's queue of " + MAX_TASKS + " tasks is full");
    }
    handoffs.add(
        () -> {
          onTaskGone();
          engine.guarded(task);
          Callbacks.clearInterrupt();
        });
  }

  /** Any thread may call it. */
  @SuppressWarnings("CollectionUndefinedEquality") // A future is equal to itself alone.
  Future<?> schedule(Runnable task, long delayNanos) {
    if (scheduledTasks.get() >= MAX_SCHEDULED) {
      throw new RejectedExecutionException("The worker has " + MAX_SCHEDULED + " scheduled tasks");
    }
    long dueNanos = engine.clock.nanoTime() + delayNanos;
    CompletableFuture<@Nullable Void> done = new CompletableFuture<>();
    Timer timer = worker.newTimer(() -> runScheduled(task, done));
    Runnable forget =
        () -> {
          timer.cancel();
          scheduled.remove(done);
          scheduledTasks.set(scheduled.size());
        };
    execute(
        () -> {
          scheduled.add(done);
          scheduledTasks.set(scheduled.size());
          timer.fireAt(dueNanos);
          var _ = done.whenComplete((_, _) -> worker.post(forget));
          if (stopped) {
            done.cancel(false);
          }
        });
    return done;
  }

  /** Any link may have been left half changed, so all of them end, with their connections. */
  @Override
  public void onFailure(Throwable thrown) {
    try {
      List.copyOf(connections).forEach(connection -> connection.lifecycle.failures.abort(thrown));
      List.copyOf(handshakes).forEach(Acceptance::abort);
    } catch (Throwable e) {
      // The loop fails again and tries this again, or the next review sees to the rest.
    } finally {
      engine.onFailure(thrown);
    }
  }

  @Override
  public void onGivingUp(Throwable thrown) {
    String text =
        "Worker "
            + index
            + " of '"
            + engine.settings.name
            + "' cannot go on, so the messenger is closing";
    onFailure(new IllegalStateException(text, thrown));
    engine.warnings.warn(Warnings.Kind.WORKER_STOPPED, text, thrown);
    engine.beginClose();
  }

  /** Frees what the worker kept for itself. Its loop has ended. */
  void free() {
    workspace.releaseScratch(_ -> true);
    cache.close();
  }

  void reportRefusal(Counter counter, String remote, String cause) {
    counters.add(counter, 1);
    engine.warnings.refused(counter, "Turned away " + remote + ": " + Text.inert(cause));
  }

  void add(Connection connection) {
    counters.include(connection.counters);
    if (connections.add(connection) && closing) {
      connection.close();
    }
  }

  void remove(Connection connection) {
    connections.remove(connection);
    counters.absorb(connection.counters);
    stopIfDone();
  }

  void add(Acceptance handshake) {
    handshakes.add(handshake);
    if (handshakes.size() > engine.settings.maxHandshakes) {
      handshakes.getFirst().makeWay(); // So silent links cannot keep real peers out.
    }
  }

  void remove(Acceptance handshake) {
    handshakes.remove(handshake);
  }

  void add(Membership membership) {
    memberships.add(membership);
  }

  void remove(Membership membership) {
    memberships.remove(membership);
    stopIfDone();
  }

  void onWireOpened() {
    wires++;
  }

  void onWireClosed() {
    wires--;
    stopIfDone();
  }

  /** Closes every connection in order, and stops the worker after the last. */
  void shutDown() {
    closing = true;
    List.copyOf(connections).forEach(Connection::close);
    stopIfDone();
  }

  /** Listeners stay open while any worker drains, since a session may need a new link for that. */
  void stopListening() {
    listening.forEach(each -> each.driver().stopListening(each.address()));
    listening.clear();
  }

  /** No connection is left on any worker. */
  void finish() {
    stopListening();
    stopped = true;
    List.copyOf(handshakes).forEach(Acceptance::abort);
    List.copyOf(scheduled).forEach(task -> task.cancel(false));
    stopIfDone();
  }

  private void stopIfDone() {
    if (closing && connections.isEmpty() && memberships.isEmpty()) {
      engine.onDrained(this);
      if (stopped && wires == 0 && waitingTasks.get() == 0) {
        worker.stop();
      }
    }
  }

  private void wake() {
    worker.wake();
  }

  private void onTaskGone() {
    if (waitingTasks.decrementAndGet() == 0 && stopped) {
      worker.post(this::stopIfDone);
    }
  }

  private void runScheduled(Runnable task, CompletableFuture<@Nullable Void> done) {
    try {
      if (!done.isDone()) {
        task.run();
        done.complete(null);
      }
    } catch (Throwable e) {
      engine.warnings.warn(Warnings.Kind.CALLBACK_THREW, "A scheduled task threw", e);
      done.completeExceptionally(e);
    } finally {
      Callbacks.clearInterrupt();
    }
  }

  private void accept(String scheme, Incoming incoming) {
    if (stopped) {
      incoming.discard();
    } else {
      Acceptance.start(this, scheme, incoming);
    }
  }

  private final class Host implements DriverHost {
    private final String scheme;
    private final Signal wake = worker.newSignal(() -> {});

    Host(String scheme) {
      this.scheme = scheme;
    }

    @Override
    public long nowNanos() {
      return worker.nowNanos();
    }

    @Override
    public void wake() {
      wake.raise();
    }

    @Override
    public ByteBuffer readBuffer() {
      return readBuffer;
    }

    @Override
    public void accept(int workerHint, Incoming incoming) {
      Station chosen = engine.stationFor(workerHint);
      if (!chosen.worker.post(() -> chosen.accept(scheme, incoming))) {
        incoming.discard();
      }
    }

    @Override
    public void reportRefusal(Counter counter, String remote, String cause) {
      Station.this.reportRefusal(counter, remote, cause);
    }
  }
}
