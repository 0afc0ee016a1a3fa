package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;
import org.agrona.concurrent.NanoClock;
import org.cuttle.budget.Budget;
import org.cuttle.budget.MemoryLimit;
import org.cuttle.buffer.Allocator;
import org.cuttle.buffer.BlockPool;
import org.cuttle.buffer.Clusters;
import org.cuttle.buffer.Shelf;
import org.cuttle.frame.Token;
import org.cuttle.memory.Cluster;
import org.cuttle.memory.LeakDetector;
import org.cuttle.memory.MemoryManager;
import org.cuttle.metrics.Counter;
import org.cuttle.tls.SlowWork;
import org.cuttle.transport.TransportContext;
import org.cuttle.worker.Locality;
import org.cuttle.worker.Worker;
import org.jspecify.annotations.Nullable;

/** What a messenger's workers share. Its time and randomness are passed in. Any thread. */
final class Engine {

  final Settings settings;
  final NanoClock clock;
  final long instance;
  final MemoryManager memory;
  final Shelf sendChunks;
  final BlockPool pool;

  /** The pool, for any thread. */
  final Allocator allocator;

  final MemoryLimit limit;
  final SlowWork slowWork;
  final AtomicInteger waitingSessions = new AtomicInteger();
  final Connector connector = new Connector(this);
  final Groups groups = new Groups(this);
  final Counters sharedCounters = new Counters();
  final Registry registry = new Registry();
  final @Nullable LeakDetector leaks;
  final Transports transports;
  final Listeners listeners;
  final Directory directory = new Directory();
  final List<Station> stations = new ArrayList<>();
  final @Nullable Callbacks callbacks;

  final Warnings warnings;

  /** Set before any worker runs. */
  @Nullable Messenger messenger;

  /** Made in advance, since the failure may be that the heap is full. */
  private final String failureText;

  private final RandomGenerator random;
  private final @Nullable Budget throttle;
  private final Map<String, Budget> throttles = new HashMap<>();
  private final long[] readChunks;
  private final AtomicInteger nextStation = new AtomicInteger();
  private final Set<Station> drained = new HashSet<>();

  private volatile boolean closing;

  /** Binds the addresses. No worker runs until the caller runs or steps it. */
  @SuppressWarnings("NullAway") // The stations read only the fields that are set before them.
  Engine(Settings settings, NanoClock clock, RandomGenerator random) throws IOException {
    this.settings = settings;
    this.clock = clock;
    this.random = random;
    this.failureText =
        "The engine of '"
            + settings.name
            + "' has failed, and ends the connections that it was working on";
    this.slowWork = new SlowWork(settings.name);
    this.instance = random.nextLong();
    sharedCounters.addShared(Counter.ENGINE_FAILURES, 0); // Links the call while there is heap.
    this.warnings = new Warnings(clock);
    this.callbacks =
        settings.executor == null
            ? null
            : new Callbacks(settings.executor, settings.spareExecutor, warnings);
    this.memory = new MemoryManager(fill(settings.receiveBytes), fill(settings.sendBytes));
    this.sendChunks = new Shelf(memory.send());
    this.leaks = settings.leakDetection ? new LeakDetector(this::onLeak) : null;
    for (Cluster cluster : List.of(memory.receive(), memory.send())) {
      cluster.detectLeaks(leaks);
      place(cluster);
    }
    this.pool =
        new BlockPool(
            new Clusters(
                settings.hugePages,
                this::place,
                line -> warnings.warn(Warnings.Kind.NO_HUGE_PAGES, line)),
            () -> stations.forEach(station -> station.memoryWatch.requestTrim()));
    this.allocator = settings.allocators.apply(pool);
    this.limit =
        new MemoryLimit(
            settings.memoryBytes,
            settings.bulkBytes,
            () -> stations.forEach(station -> station.memoryWatch.onShortage()));
    this.throttle = settings.throttle == null ? null : budget(settings.throttle);
    settings.throttles.forEach((type, limit) -> throttles.put(type, budget(limit)));
    this.transports =
        new Transports(
            settings.transports,
            new TransportContext(
                memory,
                settings.workers,
                settings.sourceAddress,
                settings.trafficClass,
                Duration.ofNanos(settings.handshakeNanos),
                settings.maxHandshakes));
    this.listeners = new Listeners(settings, transports);

    // A new Cluster hands out its chunks in order, so these are adjacent.
    Cluster receive = memory.receive();
    int readBytes = Settings.READ_BUFFER_BYTES;
    this.readChunks = new long[settings.workers * readBytes / settings.chunkSize];
    receive.take((long) settings.workers * readBytes, readChunks);
    for (int i = 0; i < settings.workers; i++) {
      ByteBuffer readBuffer = receive.view(receive.base() + (long) i * readBytes, readBytes);
      stations.add(new Station(this, i, readBuffer));
    }
    try {
      listeners.bindAll(stations.getFirst());
    } catch (IOException | RuntimeException e) {
      stations.getFirst().stopListening();
      stations.getFirst().worker.close();
      throw e;
    }
  }

  /** Returns the index of the first of so many workers that are next in turn. */
  int nextStations(int count) {
    return Math.floorMod(nextStation.getAndAdd(count), stations.size());
  }

  Station stationFor(int workerHint) {
    int index = workerHint < 0 ? nextStations(1) : workerHint;
    return stations.get(Math.floorMod(index, stations.size()));
  }

  /** Looks a name up on a virtual thread, and gives {@code worker} the addresses or the failure. */
  void resolve(
      String host, Worker worker, BiConsumer<List<InetAddress>, @Nullable IOException> then) {
    Thread.startVirtualThread(
        () -> {
          try {
            List<InetAddress> addresses = settings.resolver.resolve(host);
            worker.post(() -> then.accept(addresses, null));
          } catch (IOException e) {
            worker.post(() -> then.accept(List.of(), e));
          } catch (RuntimeException | Error e) {
            worker.post(() -> then.accept(List.of(), new IOException(e.toString(), e)));
          }
        });
  }

  Token newToken() {
    synchronized (random) {
      return Token.random(random);
    }
  }

  long jitter(long least, long bound) {
    synchronized (random) {
      return random.nextLong(least, bound);
    }
  }

  List<Budget> throttlesFor(String peerType) {
    return Stream.of(throttles.get(peerType), throttle).filter(Objects::nonNull).toList();
  }

  Map<Counter, Long> counters() {
    Map<Counter, Long> totals = sharedCounters.addTo(new EnumMap<>(Counter.class));
    stations.forEach(station -> station.counters.addTo(totals));
    totals.put(Counter.CONNECTIONS, (long) directory.size());
    totals.put(Counter.SEND_CHUNKS_IN_USE, inUse(memory.send()));
    totals.put(Counter.RECEIVE_CHUNKS_IN_USE, inUse(memory.receive()));
    totals.put(Counter.BULK_BYTES_IN_USE, limit.bulkBytesInUse());
    totals.put(Counter.MEMORY_IN_USE, limit.usedBytes());
    totals.put(Counter.BLOCKS_IN_USE, (long) pool.inUse());

    return totals;
  }

  /**
   * Counts and reports a failure of the engine's own. Any thread may call it, and it never throws.
   */
  void onFailure(Throwable thrown) {
    try {
      sharedCounters.addShared(Counter.ENGINE_FAILURES, 1);
      try {
        settings.errorHandler.accept(thrown);
      } catch (Throwable e) {
        warnings.warn(Warnings.Kind.CALLBACK_THREW, "The error handler threw", e);
      }
      warnings.warn(Warnings.Kind.ENGINE_FAILED, failureText, thrown);
    } catch (OutOfMemoryError e) {
      // Even a string constant needs heap the first time that it is used.
    }
  }

  /** Runs a task of the application's, whose failure must not become the engine's. */
  void guarded(Runnable task) {
    try {
      task.run();
    } catch (Throwable e) {
      warnings.warn(Warnings.Kind.CALLBACK_THREW, "A task threw", e);
    }
  }

  boolean isOnWorker() {
    for (int i = 0; i < stations.size(); i++) {
      if (stations.get(i).worker.isCurrent()) {
        return true;
      }
    }
    return false;
  }

  void checkMayBlock() {
    if (isOnWorker()) {
      throw new IllegalStateException(
          "A worker must not block. Use the form that does not wait, or dispatch on an executor.");
    }
  }

  void checkOpen() {
    if (closing) {
      throw new IllegalStateException("The messenger '" + settings.name + "' is closed");
    }
  }

  boolean isClosing() {
    return closing;
  }

  void beginClose() {
    synchronized (this) {
      if (closing) {
        return;
      }
      closing = true;
      directory.snapshot().forEach(Connection::close);
    }
    groups.leaveAll();
    stations.forEach(station -> station.worker.post(station::shutDown));
  }

  synchronized void onDrained(Station station) {
    if (drained.add(station) && drained.size() == stations.size()) {
      stations.forEach(each -> each.worker.post(each::finish));
    }
  }

  /** Called once, after the last worker has stopped. */
  void free() {
    memory.receive().release(readChunks, readChunks.length);
    stations.forEach(Station::free);
    pool.close();
    Clusters.discard(memory.receive());
    Clusters.discard(memory.send());
    slowWork.close();
  }

  private void place(Cluster cluster) {
    if (settings.memoryNear != null) {
      Locality.moveNear(
          cluster, settings.memoryNear, line -> warnings.warn(Warnings.Kind.NOT_PLACED, line));
    }
  }

  private void onLeak(Throwable origin) {
    sharedCounters.addShared(Counter.LEAKS, 1);
    warnings.warn(Warnings.Kind.LEAK, "A buffer of '" + settings.name + "' has leaked", origin);
  }

  private Cluster fill(int bytes) throws IOException {
    try {
      return Cluster.allocate(settings.chunkSize, bytes / settings.chunkSize, settings.hugePages);
    } catch (UncheckedIOException e) {
      throw requireNonNull(e.getCause());
    }
  }

  private static Budget budget(Settings.Limit limit) {
    return new Budget(limit.bytes(), limit.messages());
  }

  private static long inUse(Cluster cluster) {
    return (long) cluster.chunkCount() - cluster.available();
  }
}
