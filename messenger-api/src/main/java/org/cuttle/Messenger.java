package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.agrona.concurrent.NanoClock;
import org.cuttle.buffer.Budget;
import org.cuttle.frame.Greeting;
import org.cuttle.frame.Header;
import org.cuttle.frame.Text;
import org.cuttle.memory.HugePages;
import org.cuttle.memory.MemoryManager;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.TransportProvider;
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

  Messenger(Engine engine) {
    this.engine = engine;
  }

  /** Starts to describe a messenger. Its name is for people, and need not be unique. */
  public static Builder builder(String name) {
    return new Builder(name);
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
   * Under a peer policy an address has one connection, whichever end made it; under any other, each
   * call makes a new one.
   */
  public Connection connect(Address address) {
    return engine.connector.connect(new Target(address, null), engine.settings.dialPolicy(null));
  }

  /** Dials under the policy for {@code peerType}, and is refused if the peer has another type. */
  public Connection connect(Address address, String peerType) {
    return engine.connector.connect(
        new Target(address, peerType), engine.settings.dialPolicy(peerType));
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
   * worker to answer.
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
   * caller's to bound how many it holds: they do not count against {@link Builder#bulkMemory}.
   */
  public DataBuffer allocate(int bytes) {
    Settings.checkRange("A buffer's length", bytes, 0, Settings.MAX_MESSAGE_BYTES);
    return new DataBuffer(engine, engine.pool.takeBulk(bytes), bytes);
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
   * waits for all that, unless it is called from one of this messenger's own callbacks. Retained
   * messages stay valid.
   */
  @Override
  public void close() {
    engine.beginClose();
    Callbacks callbacks = engine.callbacks;
    if (engine.isOnWorker() || (callbacks != null && callbacks.isCurrent())) {
      return;
    }
    // The margin is for farewells, and for a device to give its buffers back.
    Duration patience = Duration.ofNanos(engine.settings.closeNanos).plusSeconds(30);
    try {
      for (Thread thread : threads) {
        if (!thread.join(patience)) {
          engine.warnings.warn(thread.getName() + " has not stopped. Is a callback blocking it?");
        }
      }
      if (callbacks != null) {
        callbacks.awaitIdle(engine.settings.closeNanos);
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  @Override
  public String toString() {
    return "Messenger '" + name() + "' on " + addresses();
  }

  private Messenger startWorkers() {
    Runnable unpublish = engine.settings.jmx ? CountersBean.register(engine) : () -> {};
    AtomicInteger running = new AtomicInteger(engine.stations.size());
    for (Station station : engine.stations) {
      Runnable loop =
          () -> {
            List<Integer> cpus = engine.settings.cpus;
            if (!cpus.isEmpty()) {
              Locality.pinCurrentThread(cpus.get(station.index % cpus.size()));
            }
            station.worker.run(engine.settings.spinNanos);
            if (running.decrementAndGet() == 0) {
              engine.free();
              unpublish.run();
            }
          };
      String name = "cuttle-" + name() + "-" + station.index;
      threads.add(Thread.ofPlatform().daemon(false).name(name).unstarted(loop));
    }
    threads.forEach(Thread::start);
    return this;
  }

  /** A messenger's settings. One thread at a time may use it, and it may start many messengers. */
  public static final class Builder {
    final Settings settings;

    private Builder(String name) {
      settings = new Settings(name);
    }

    /** Sets the type by which peers choose their policy for this messenger. Default: client. */
    public Builder type(String type) {
      settings.type = Settings.checkText("The type", type);
      return this;
    }

    /**
     * Sets the name of the cluster. Peers and datagrams of any other are turned away. Default:
     * default.
     */
    public Builder cluster(String name) {
      settings.cluster = Settings.checkText("The cluster's name", name);
      return this;
    }

    /** Sets a number that peers see as {@link Peer#applicationVersion}. Default: 0. */
    public Builder applicationVersion(long version) {
      settings.applicationVersion = version;
      return this;
    }

    /** As {@link #bind(Address)}. */
    public Builder bind(String address) {
      return bind(Address.parse(address));
    }

    /** Adds an address to listen on. A bare one listens on every transport that works. */
    public Builder bind(Address address) {
      settings.binds = with(settings.binds, address);
      return this;
    }

    /**
     * Sets the address at which peers dial back, for use behind NAT. Port 0 stands for the bound
     * port. Default: the first bound address, with a wildcard host replaced by what the peer sees.
     */
    public Builder advertise(Address address) {
      settings.advertised = requireNonNull(address);
      return this;
    }

    /** Sets the callbacks. Without them, a message that arrives is logged as an error. */
    public Builder dispatcher(Dispatcher dispatcher) {
      settings.dispatcher = requireNonNull(dispatcher);
      return this;
    }

    /** Runs the callbacks on {@code executor}, where they may block. Default: on the workers. */
    public Builder dispatchOn(Executor executor) {
      settings.executor = requireNonNull(executor);
      return this;
    }

    /** Runs the callbacks on virtual threads, where they may block. */
    public Builder dispatchOnVirtualThreads() {
      return dispatchOn(Thread::startVirtualThread);
    }

    /**
     * Sets the policy for peers whose type has none. Default: lossless client when dialling, and
     * stateful server when accepting. A server policy leaves the first of those as it is.
     */
    public Builder policy(Policy policy) {
      settings.defaultPolicy = requireNonNull(policy);
      return this;
    }

    /** Sets the policy for peers of one type. */
    public Builder policy(String peerType, Policy policy) {
      settings.policies = with(settings.policies, peerType, policy);
      return this;
    }

    /**
     * Limits the messages that the application has at one time: in a callback, queued for one, or
     * retained. Others wait, and their senders are pushed back. Urgent messages and replies do not
     * count. Default: no limit but each connection's window.
     */
    public Builder throttle(long bytes, int messages) {
      settings.throttle = limit(bytes, messages);
      return this;
    }

    /** As {@link #throttle(long, int)}, for all the peers of one type together. */
    public Builder throttle(String peerType, long bytes, int messages) {
      settings.throttles = with(settings.throttles, peerType, limit(bytes, messages));
      return this;
    }

    /** Adds a transport. It takes the place of one with the same scheme on the class path. */
    public Builder transport(TransportProvider provider) {
      settings.transports = with(settings.transports, provider);
      return this;
    }

    /** Sets the local address that links are dialled from. Default: the system chooses. */
    public Builder sourceAddress(InetAddress address) {
      settings.sourceAddress = requireNonNull(address);
      return this;
    }

    /**
     * Sets the IP traffic class byte: DSCP × 4. RoCE fabrics choose their queue by it. Default: 0.
     */
    public Builder trafficClass(int trafficClass) {
      settings.trafficClass = Settings.checkRange("trafficClass", trafficClass, 0, 255);
      return this;
    }

    /** Sets whether the counters and the dump are published over JMX. Default: off. */
    public Builder jmx(boolean published) {
      settings.jmx = published;
      return this;
    }

    /** Sets who chooses where the data of messages and requests lands. Default: the messenger. */
    public Builder placement(Placement placement) {
      settings.placement = requireNonNull(placement);
      return this;
    }

    /**
     * Sets whether a message, buffer or chunk that is never closed is logged, with where it was
     * taken. That is slow. Default: off.
     */
    public Builder leakDetection(boolean on) {
      settings.leakDetection = on;
      return this;
    }

    /**
     * Places the Clusters on the NUMA node of an RDMA device or a network interface, such as {@code
     * mlx5_0}. It needs Linux and native access. A refusal is only logged.
     */
    public Builder memoryNear(String device) {
      if (!device.matches("\\w[\\w.:-]{0,63}")) {
        throw new IllegalArgumentException(
            "'" + Text.inert(device) + "' is not the name of a device");
      }
      settings.memoryNear = device;
      return this;
    }

    /**
     * Pins the workers to these processors, in turn. It needs Linux and native access. A refusal is
     * only logged.
     */
    public Builder pinWorkers(int... cpus) {
      settings.cpus =
          IntStream.of(cpus)
              .mapToObj(cpu -> Settings.checkRange("A CPU's number", cpu, 0, Locality.MAX_CPUS - 1))
              .toList();
      return this;
    }

    /** Sets the number of worker threads. Default: 1. */
    public Builder workers(int workers) {
      settings.workers = Settings.checkRange("workers", workers, 1, 1024);
      return this;
    }

    /** Sets how long a worker polls after work before it sleeps. Default: 250 µs. */
    public Builder spin(Duration duration) {
      settings.spinNanos = Settings.nanos(duration);
      return this;
    }

    /** Sets the size of a chunk: a power of two from 4 to 128 KiB. Default: 16 KiB. */
    public Builder chunkSize(int bytes) {
      Settings.checkRange("chunkSize", bytes, 4096, Header.MAX_WHOLE_FRAME_BYTES);
      if (Integer.bitCount(bytes) != 1) {
        throw new IllegalArgumentException("chunkSize must be a power of two, not " + bytes);
      }
      settings.chunkSize = bytes;
      return this;
    }

    /** Sets the size of the receive Cluster, which bounds the RDMA links. Default: 4 MiB. */
    public Builder receiveMemory(long bytes) {
      settings.receiveBytes = Settings.checkRange("receiveMemory", bytes, 1, 1 << 30);
      return this;
    }

    /** Sets the size of the send Cluster. Default: 2 MiB. */
    public Builder sendMemory(long bytes) {
      settings.sendBytes = Settings.checkRange("sendMemory", bytes, 1, 1 << 30);
      return this;
    }

    /**
     * Sets the budget for received messages that are too large for their connection's window. Their
     * senders wait in turn for room. Default: 256 MiB.
     */
    public Builder bulkMemory(long bytes) {
      Settings.checkRange("bulkMemory", bytes, 1, Budget.MAX_BYTES);
      settings.bulkBytes = bytes;
      return this;
    }

    /** Sets whether the Clusters are filled from huge pages. Default: off. */
    public Builder hugePages(HugePages mode) {
      settings.hugePages = requireNonNull(mode);
      return this;
    }

    /** Sets the most data that a message may have, from 1 KiB to 1 GiB. Default: 64 MiB. */
    public Builder maxMessageSize(long bytes) {
      settings.maxMessageBytes =
          Settings.checkRange(
              "maxMessageSize", bytes, Greeting.MIN_MAX_DATA_BYTES, Settings.MAX_MESSAGE_BYTES);
      return this;
    }

    /** Sets the most front that a message may have, from 1 KiB to 32 KiB. Default: 32 KiB. */
    public Builder maxFrontSize(int most) {
      settings.maxFrontBytes =
          Settings.checkRange(
              "maxFrontSize", most, Greeting.MIN_MAX_DATA_BYTES, Header.MAX_FRONT_BYTES);
      return this;
    }

    /**
     * Sets at how many connections, dialled ones included, new peers are refused. Default: 32,768.
     */
    public Builder maxConnections(int most) {
      settings.maxConnections = Settings.checkRange("maxConnections", most, 1, Integer.MAX_VALUE);
      return this;
    }

    /**
     * Sets how many incoming handshakes a worker has unfinished. The oldest then makes way.
     * Default: 1,024, or 4 for each MiB of a smaller heap.
     */
    public Builder maxHandshakes(int most) {
      settings.maxHandshakes = Settings.checkRange("maxHandshakes", most, 1, Integer.MAX_VALUE);
      return this;
    }

    /**
     * Sets how many clients' sessions may wait for a new link. The next is reset. Default: 16,384.
     */
    public Builder maxWaitingSessions(int most) {
      settings.maxWaitingSessions =
          Settings.checkRange("maxWaitingSessions", most, 0, Integer.MAX_VALUE);
      return this;
    }

    /** Sets how many of one connection's requests may await their replies. Default: 65,536. */
    public Builder maxPendingRequests(int most) {
      settings.maxPendingRequests =
          Settings.checkRange("maxPendingRequests", most, 1, Integer.MAX_VALUE);
      return this;
    }

    /**
     * Sets the memory for half-received messages outside {@link #bulkMemory}, which the workers
     * share equally. Beyond it the connection that has stalled for longest loses its link. Default:
     * 512 MiB.
     */
    public Builder partialMemory(long bytes) {
      Settings.checkRange("partialMemory", bytes, 1 << 20, Budget.MAX_BYTES);
      settings.partialBytes = bytes;
      return this;
    }

    /** Requires TLS on every link. Default: none. */
    public Builder tls(Tls tls) {
      settings.tls = requireNonNull(tls);
      return this;
    }

    /** Sets who decides which peers to talk to. Default: all are admitted. */
    public Builder gate(Gate gate) {
      settings.gate = requireNonNull(gate);
      return this;
    }

    /** Sets how long one link may take to come up and shake hands. Default: 10 s. */
    public Builder handshakeTimeout(Duration timeout) {
      settings.handshakeNanos = positive("handshakeTimeout", timeout);
      return this;
    }

    /** Sets the silence after which a link counts as dead. Peers keep it alive. Default: 10 s. */
    public Builder silenceTimeout(Duration timeout) {
      settings.silenceNanos = positive("silenceTimeout", timeout);
      return this;
    }

    /** Sets how long a lossless session waits without a link before it resets. Default: 5 min. */
    public Builder sessionTimeout(Duration timeout) {
      settings.sessionNanos = positive("sessionTimeout", timeout);
      return this;
    }

    /** Sets how long closing waits for accepted messages to be acknowledged. Default: 5 s. */
    public Builder closeTimeout(Duration timeout) {
      settings.closeNanos = Settings.nanos(timeout);
      return this;
    }

    /**
     * Fills the memory, binds the addresses and starts the workers.
     *
     * @throws IOException if an address cannot be bound, or required huge pages cannot be had
     */
    public Messenger start() throws IOException {
      long origin = System.nanoTime();
      NanoClock clock = () -> System.nanoTime() - origin;
      return new Messenger(new Engine(settings.freeze(), clock, new SecureRandom())).startWorkers();
    }

    private static long positive(String what, Duration timeout) {
      if (timeout.compareTo(Duration.ofMillis(1)) < 0) {
        throw new IllegalArgumentException(what + " must be at least 1 ms, not " + timeout);
      }
      return Settings.nanos(timeout);
    }

    private static Settings.Limit limit(long bytes, int messages) {
      Settings.checkRange("A throttle's bytes", bytes, 1, Long.MAX_VALUE);
      Settings.checkRange("A throttle's messages", messages, 1, Integer.MAX_VALUE);
      return new Settings.Limit(bytes, messages);
    }

    private static <T> List<T> with(List<T> list, T added) {
      return Stream.concat(list.stream(), Stream.of(requireNonNull(added))).toList();
    }

    private static <T> Map<String, T> with(Map<String, T> map, String key, T value) {
      Map<String, T> copy = new HashMap<>(map);
      copy.put(key, value);
      return Map.copyOf(copy);
    }
  }
}
