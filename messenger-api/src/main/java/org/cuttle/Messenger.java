package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import org.cuttle.memory.MemoryManager;
import org.cuttle.metrics.Counter;
import org.cuttle.worker.Locality;

/**
 * One endpoint: a name, the addresses it listens on, its workers and its memory. Any thread may
 * call it. Its workers keep the JVM alive until it is closed.
 *
 * {@snippet :
 * try (Messenger server = Messenger.builder("server")
 *         .bind("127.0.0.1:0")
 *         .dispatcher((connection, message) -> System.out.println(message.type()))
 *         .start();
 *     Messenger client = Messenger.builder("client").start()) {
 *   client.connect(server.address()).send(7, new byte[] {1, 2, 3});
 * }
 * }
 */
public final class Messenger implements AutoCloseable {
  final Engine engine;
  private final List<Thread> threads = new ArrayList<>();

  @SuppressWarnings("NullAway") // The engine only stores this reference.
  Messenger(Engine engine) {
    this.engine = engine;
    engine.messenger = this;
  }

  /** Starts to describe a messenger. Its name is for people, and need not be unique. */
  public static MessengerBuilder builder(String name) {
    return new MessengerBuilder(new Settings(name));
  }

  /** Returns the name. */
  public String name() {
    return engine.settings.name;
  }

  /** Returns the addresses that it listens on, with their real ports. */
  public List<Address> addresses() {
    return engine.listeners.addresses();
  }

  /** Returns the first address that it listens on, or throws if there is none. */
  public Address address() {
    if (addresses().isEmpty()) {
      throw new IllegalStateException("The messenger '" + name() + "' does not listen");
    }
    return addresses().getFirst();
  }

  /** As {@link #connect(Address)}. */
  public Connection connect(String address) {
    return connect(Address.parse(address));
  }

  /**
   * Starts to dial, under the default policy, and returns a connection that takes messages at once.
   * Under a peer policy a peer has one session, whichever end made it and however it is spelled;
   * under any other, each call makes a new one. At {@link MessengerBuilder#maxConnections} the
   * connection is refused, as by a peer.
   */
  public Connection connect(Address address) {
    return engine.connector.connect(new Target(address, null), engine.settings.dialPolicy(null));
  }

  /** Dials under the policy for {@code peerType}, and is refused if the peer has another type. */
  public Connection connect(Address address, String peerType) {
    return engine.connector.connect(
        new Target(address, peerType), engine.settings.dialPolicy(peerType));
  }

  /** As {@link #connect(Address, Policy)}. */
  public Connection connect(String address, Policy policy) {
    return connect(Address.parse(address), policy);
  }

  /** Dials under {@code policy}. */
  public Connection connect(Address address, Policy policy) {
    return engine.connector.connect(new Target(address, null), policy);
  }

  /**
   * Returns a connection to this very messenger, which uses no socket. The dispatcher sees its
   * other end as an accepted connection.
   */
  public Connection self() {
    return engine.connector.self();
  }

  /**
   * Sends one message on many of this messenger's connections. Its data is checksummed once and
   * held once: shared if it lies in a {@link DataBuffer} or a large received message, and otherwise
   * copied before this returns. A recipient that is slow or full holds up no other.
   *
   * @param fates learns the fate at each recipient that accepted the message, on that one's worker
   * @return whether each recipient accepted it, in their order
   * @throws IllegalArgumentException if it is too large for any recipient. Then none gets it.
   */
  public List<SendResult> fanOut(
      List<Connection> recipients, Envelope message, BiConsumer<Connection, Fate> fates) {
    return FanOut.send(engine, List.copyOf(recipients), message, requireNonNull(fates));
  }

  /**
   * Joins a multicast group, such as {@code udp://239.1.2.3:7000} or the same with {@code rdma://},
   * and waits until that is done. Datagrams are neither reliable nor authenticated: see {@link
   * Group}. Subscribers to one group share one endpoint.
   *
   * @throws IllegalStateException on a worker, which must not block
   */
  public Group join(Address group, Subscriber subscriber) throws IOException, InterruptedException {
    return engine.groups.join(group, requireNonNull(subscriber));
  }

  /** As {@link #join(Address, Subscriber)}. */
  public Group join(String group, Subscriber subscriber) throws IOException, InterruptedException {
    return join(Address.parse(group), subscriber);
  }

  /** Returns the connections that have not ended. */
  public List<Connection> connections() {
    return engine.directory.snapshot();
  }

  /** Returns a snapshot of the counters, over all the connections that there have been. */
  public Map<Counter, Long> counters() {
    return engine.counters();
  }

  /**
   * Describes each connection and what it is waiting for, for people. It waits up to 5 s for each
   * worker to answer, so it is not for a callback on a worker.
   */
  public String dump() {
    return Dump.of(engine);
  }

  /** Calls {@link Connection#markDown} on every connection. */
  public void markDownAll() {
    connections().forEach(Connection::markDown);
  }

  /**
   * Returns the Clusters. To write a payload in place, take a chunk of the send Cluster and {@link
   * Connection#lend} it. The links need those chunks too, so hold few, and briefly.
   */
  public MemoryManager memory() {
    return engine.memory;
  }

  /**
   * Takes a page-aligned buffer, with any contents, from the pool of bulk memory. It is the
   * caller's to bound how many it holds: they do not count against {@link
   * MessengerBuilder#memoryLimit} until they are sent.
   */
  public DataBuffer allocate(int bytes) {
    Settings.checkRange("A buffer's length", bytes, 0, Settings.MAX_MESSAGE_BYTES);
    return new DataBuffer(engine, engine.allocator.takeBulk(bytes), bytes);
  }

  /**
   * Lets RDMA devices use the caller's memory in place. Each registers it when it is first needed,
   * if the locked-memory limit allows. Keep nothing but messages' data in it: a peer is shown only
   * the bytes of the transfer at hand, but it is the device that enforces that.
   *
   * @param memory from {@code Arena.ofAuto()}, {@code Arena.global()} or a direct buffer
   */
  public RegisteredMemory register(MemorySegment memory) {
    return new RegisteredMemory(engine, memory);
  }

  /**
   * Closes every connection in order, as {@link Connection#close} does, and then the workers. It
   * waits for all that, unless it is called from one of this messenger's own callbacks. An
   * interrupt does not cut the wait short, and stays set. Retained messages stay valid.
   */
  @Override
  public void close() {
    engine.beginClose();
    Callbacks callbacks = engine.callbacks;
    if (engine.isOnWorker() || (callbacks != null && callbacks.isCurrent())) {
      return;
    }
    // The margin is for farewells, and for a device to give its buffers back.
    long workerNanos = engine.settings.closeNanos + TimeUnit.SECONDS.toNanos(30);
    for (Thread thread : threads) {
      Waits.uninterruptibly(workerNanos, nanos -> thread.join(Duration.ofNanos(nanos)));
      if (thread.isAlive()) {
        engine.warnings.warn(
            Warnings.Kind.WORKER_STUCK,
            thread.getName() + " has not stopped. Is a callback blocking it?");
      }
    }
    if (callbacks != null) {
      Waits.uninterruptibly(engine.settings.closeNanos, callbacks::awaitIdle);
    }
  }

  @Override
  public String toString() {
    return "Messenger '" + name() + "' on " + addresses();
  }

  Messenger startWorkers() {
    Runnable unpublish = engine.settings.jmx ? CountersBean.register(engine) : () -> {};
    AtomicInteger running = new AtomicInteger(engine.stations.size());
    for (Station station : engine.stations) {
      Runnable loop =
          () -> {
            List<Integer> cpus = engine.settings.cpus;
            if (!cpus.isEmpty()) {
              Locality.pinCurrentThread(cpus.get(station.index % cpus.size()));
            }
            try {
              station.worker.run(engine.settings.spinNanos);
            } finally {
              engine.onDrained(station); // If it gave up, the others must not wait for it.
              if (running.decrementAndGet() == 0) {
                engine.free();
                unpublish.run();
              }
            }
          };
      String name = "cuttle-" + name() + "-" + station.index;
      threads.add(Thread.ofPlatform().daemon(false).name(name).unstarted(loop));
    }
    threads.forEach(Thread::start);
    return this;
  }
}
