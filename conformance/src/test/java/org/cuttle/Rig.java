package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.Personality;
import org.cuttle.rdma.SimulatedVerbs;
import org.cuttle.rdma.VerbsSpy;
import org.cuttle.rdma.linux.LinuxVerbs;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.shm.link.ShmProvider;
import org.cuttle.tcp.TcpProvider;
import org.cuttle.transport.TransportProvider;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.function.Executable;

/** Starts messengers on one fabric. After each test it checks that everything came back. */
abstract class Rig {
  static final int KIB = 1024;
  static final int MIB = 1024 * KIB;

  /** Long enough for an emulated processor. No passing test waits it out. */
  static final Duration PATIENCE = Duration.ofSeconds(Fabric.ROCE_ADDRESS == null ? 30 : 240);

  private static final byte[] NOISE = new byte[65_521];

  static {
    new SplittableRandom(1).nextBytes(NOISE);
  }

  final Fabric fabric;
  final boolean tls;
  final SimulatedVerbs simulated = new SimulatedVerbs();

  /** What the engines have reported of themselves. A test that provokes any must take them out. */
  final BlockingQueue<Throwable> engineFailures = new LinkedBlockingQueue<>();

  private final List<Messenger> messengers = new CopyOnWriteArrayList<>();
  private final List<Recorder> recorders = new CopyOnWriteArrayList<>();

  Rig(Fabric fabric) {
    this.fabric = fabric.beneath();
    this.tls = fabric.hasTls();
  }

  @AfterEach
  void everythingCameBack() {
    messengers.reversed().forEach(Messenger::close);
    assertThat(engineFailures).as("failures of the engine").isEmpty();
    for (Recorder recorder : recorders) {
      recorder.releaseKept();
      assertThat(recorder.faults).isEmpty();
    }
    for (Messenger messenger : messengers) {
      assertThat(messenger.memory().chunksInUse()).as("chunks of %s", messenger).isZero();
      assertThat(count(messenger, Counter.BLOCKS_IN_USE)).as("blocks of %s", messenger).isZero();
      assertThat(count(messenger, Counter.MEMORY_IN_USE))
          .as("the memory limit of %s", messenger)
          .isZero();
      assertThat(messenger.connections()).isEmpty();
      assertThat(Internals.waitingSessions(messenger)).isZero();
    }
    assertThat(simulated.problems()).isEmpty();
  }

  /**
   * An emulated processor takes minutes over a crowd's handshakes, or over encrypting half a
   * gigabyte.
   */
  boolean hasSlowCiphers() {
    return tls && fabric == Fabric.SOFT_ROCE;
  }

  /**
   * Returns whether large data moves without the engine's copying it, as it does on all but devices
   * with no memory windows.
   */
  boolean sparesCopies() {
    return !fabric.isRdma() || Personality.CHOSEN.hasMemoryWindows();
  }

  Verbs verbs() throws IOException {
    return fabric == Fabric.SOFT_ROCE ? LinuxVerbs.load() : simulated;
  }

  TransportProvider provider() throws IOException {
    return switch (fabric) {
      case TCP -> new TcpProvider();
      case SHM -> new ShmProvider();
      default -> VerbsSpy.providerOn(verbs());
    };
  }

  Address anyPort() {
    return new Address(fabric.scheme(), fabric.host(), 0);
  }

  MessengerBuilder builder(String name, Dispatcher dispatcher) throws IOException {
    return builder(name, dispatcher, provider());
  }

  MessengerBuilder builder(String name, Dispatcher dispatcher, Faults faults) throws IOException {
    return builder(name, dispatcher, faults.wrap(provider()));
  }

  /** Time-outs are long, so that a slow machine is not a fault. Tests of them set their own. */
  MessengerBuilder builder(String name, Dispatcher dispatcher, TransportProvider provider) {
    if (dispatcher instanceof Recorder recorder) {
      recorders.add(recorder);
    }
    MessengerBuilder builder =
        Messenger.builder(name)
            .transport(provider)
            .bareSchemes(fabric == Fabric.SHM ? new String[0] : new String[] {"rdma", "tcp"})
            .dispatcher(dispatcher)
            .errorHandler(engineFailures::add)
            .handshakeTimeout(PATIENCE)
            .silenceTimeout(PATIENCE);
    return tls ? builder.tls(Authority.usual()) : builder;
  }

  Messenger start(MessengerBuilder builder) throws IOException {
    return track(builder.start());
  }

  /** Has a messenger closed and checked after the test. */
  Messenger track(Messenger messenger) {
    messengers.add(messenger);
    return messenger;
  }

  Messenger server(Dispatcher dispatcher) throws IOException {
    return start(builder("server", dispatcher).bind(anyPort()));
  }

  Messenger client(Dispatcher dispatcher) throws IOException {
    return start(builder("client", dispatcher));
  }

  /** Returns the bytes that a message of this type and size must have. */
  static byte[] payload(int type, int size) {
    byte[] bytes = new byte[size];
    for (int at = 0, from = Math.floorMod(type * 31, NOISE.length); at < size; from = 0) {
      int length = Math.min(size - at, NOISE.length - from);
      System.arraycopy(NOISE, from, bytes, at, length);
      at += length;
    }
    return bytes;
  }

  static boolean isIntact(Message message) {
    MemorySegment data = message.data().asSegment();
    MemorySegment noise = MemorySegment.ofArray(NOISE);
    long from = Math.floorMod(message.type() * 31, NOISE.length);
    for (long at = 0; at < data.byteSize(); from = 0) {
      long length = Math.min(data.byteSize() - at, NOISE.length - from);
      if (MemorySegment.mismatch(data, at, at + length, noise, from, from + length) >= 0) {
        return false;
      }
      at += length;
    }
    return true;
  }

  static Envelope message(int type, int size) {
    return new Envelope(type).data(payload(type, size));
  }

  static void send(Connection connection, int type, int size) throws InterruptedException {
    assertThat(connection.sendBlocking(message(type, size), PATIENCE))
        .isEqualTo(SendResult.ACCEPTED);
  }

  /** Sends types {@code from} to {@code to}, less the last. */
  static void sendAll(Connection connection, int from, int to, int size)
      throws InterruptedException {
    for (int type = from; type < to; type++) {
      send(connection, type, size);
    }
  }

  static List<Integer> range(int count) {
    return IntStream.range(0, count).boxed().toList();
  }

  static void await(String what, BooleanSupplier condition) {
    await(() -> what, condition);
  }

  static void await(Supplier<String> what, BooleanSupplier condition) {
    long start = System.nanoTime();
    while (!condition.getAsBoolean()) {
      if (System.nanoTime() - start > PATIENCE.toNanos()) {
        throw new AssertionError("Gave up waiting for " + what.get());
      }
      LockSupport.parkNanos(500_000);
    }
  }

  /** Runs {@code work} on a thread of its own. */
  static CompletableFuture<Void> async(Executable work) {
    CompletableFuture<Void> done = new CompletableFuture<>();
    Thread.ofPlatform()
        .daemon()
        .start(
            () -> {
              try {
                work.execute();
                done.complete(null);
              } catch (Throwable e) {
                done.completeExceptionally(e);
              }
            });
    return done;
  }

  /** Sends a message, and waits for its fate. */
  static Fate fateOf(Connection connection, int type, int size) throws Exception {
    CompletableFuture<Fate> fate = new CompletableFuture<>();
    await(
        "room",
        () -> connection.send(message(type, size), fate::complete) != SendResult.BACK_PRESSURED);
    return fate.get(PATIENCE.toSeconds(), TimeUnit.SECONDS);
  }

  /** Holds a connection's worker in a task, until the result is closed. */
  static AutoCloseable holdWorker(Connection connection) {
    Semaphore entered = new Semaphore(0);
    Semaphore leave = new Semaphore(0);
    connection.execute(
        () -> {
          entered.release();
          leave.acquireUninterruptibly();
        });
    entered.acquireUninterruptibly();
    return leave::release;
  }

  static long count(Messenger messenger, Counter counter) {
    return messenger.counters().get(counter);
  }
}
