package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.random.RandomGenerator;
import org.agrona.concurrent.Agent;
import org.agrona.concurrent.AgentTerminationException;
import org.agrona.concurrent.NanoClock;
import org.cuttle.internal.connection.AsyncConnection;
import org.cuttle.internal.diagnostics.CountersBean;
import org.cuttle.internal.diagnostics.Dump;
import org.cuttle.internal.engine.Engine;
import org.cuttle.internal.engine.EngineAssembly;
import org.cuttle.internal.engine.PolledClock;
import org.cuttle.internal.engine.PolledWorker;
import org.cuttle.internal.engine.Runner;
import org.cuttle.internal.engine.WorkerThreads;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.group.Subscription;
import org.cuttle.internal.message.OutgoingMessage;
import org.cuttle.internal.message.SharedBuffer;
import org.cuttle.internal.runtime.Callbacks;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.settings.Setting;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.memory.MemoryManager;
import org.cuttle.metrics.Counter;
import org.cuttle.metrics.PeerMetrics;
import org.cuttle.transport.BulkRegion;
import org.jspecify.annotations.Nullable;

/**
 * One endpoint that sends and receives messages. It has a name, the addresses that it listens on,
 * its own memory, and its <i>workers</i>, which are the event-loop threads that serve its
 * connections. Most processes need one messenger. Any thread may call it. Unless {@link
 * MessengerBuilder#daemon} is set, the workers keep the JVM alive until the messenger is closed.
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
  private final MessengerContext context;

  /** Set once, before the application has the messenger. */
  private volatile @Nullable Runner runner;

  /** Makes a messenger whose workers do not run until {@link #start}. */
  Messenger(Settings settings, NanoClock clock, RandomGenerator random) throws IOException {
    this.engine = EngineAssembly.assemble(this, settings, clock, random);
    this.context = engine.context();
  }

  /**
   * Returns a builder for a messenger with this name. The name need not be unique, but give each
   * node a name of its own that it keeps across restarts. When a peer dials again and reaches a new
   * process, the name is how it tells a restarted node from a different node.
   */
  public static MessengerBuilder builder(String name) {
    return new MessengerBuilder(new Settings(name));
  }

  /** Returns the name that was given to {@link #builder}. */
  public String name() {
    return context.settings().name;
  }

  /**
   * Returns the addresses that this messenger listens on. An address that was bound with port 0 has
   * the port that was chosen.
   */
  public List<Address> addresses() {
    return engine.listeners().addresses();
  }

  /**
   * Returns the first of the {@link #addresses} that this messenger listens on.
   *
   * @throws IllegalStateException if it listens on none
   */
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
   * Starts to dial a peer, and returns without waiting. The connection accepts messages at once. It
   * has the {@linkplain #policy() general policy} until the handshake shows the peer's type, and
   * then the policy for that type.
   *
   * <p>Under {@link Policy#losslessPeer} and the other peer policies, this messenger has only one
   * session with each peer, whichever end dialled and however the address is spelled. Under any
   * other policy, each call makes a new session. If the messenger has {@link
   * MessengerBuilder#maxConnections} already, the new connection fails as if the peer had refused
   * it.
   */
  public Connection connect(Address address) {
    return engine.connector().connect(address);
  }

  /**
   * As {@link #connect(Address)}, but the connection has the policy for {@code peerType} from the
   * start. The connection is refused if the peer turns out to have another type.
   */
  public Connection connect(Address address, String peerType) {
    return engine.connector().connect(address, requireNonNull(peerType));
  }

  /** As {@link #connect(Address, Policy)}. */
  public Connection connect(String address, Policy policy) {
    return connect(Address.parse(address), policy);
  }

  /**
   * Returns the policy, limits included, with which this messenger dials a peer whose type has no
   * policy of its own. To change one thing for one connection, derive a policy from this one and
   * pass that to {@link #connect(Address, Policy)}.
   */
  public Policy policy() {
    return new Policy(context.settings().dialPolicy(null));
  }

  /**
   * As {@link #policy()}, but returns the policy with which {@link #connect(Address, String)} dials
   * a peer of this type.
   */
  public Policy policy(String peerType) {
    return new Policy(context.settings().dialPolicy(requireNonNull(peerType)));
  }

  /**
   * As {@link #connect(Address)}, but the connection has {@code policy}, whatever the peer's type.
   * For each limit that the policy does not set, the messenger's general limit applies.
   */
  public Connection connect(Address address, Policy policy) {
    return connect(address, policy, address.host());
  }

  /**
   * As {@link #connect(Address, Policy)}, but under TLS the peer's certificate must have {@code
   * certificateName}, and need not name the address. That suits a service whose nodes all have the
   * same name in their certificates.
   *
   * @throws IllegalArgumentException under a peer policy, if the name is not the address's host
   */
  public Connection connect(Address address, Policy policy, String certificateName) {
    if (certificateName.isEmpty()) {
      throw new IllegalArgumentException("Cannot dial " + address + " under an empty name");
    }
    return engine.connector().connect(address, policy.values, certificateName);
  }

  /**
   * Returns a connection to this very messenger, which uses no socket. The dispatcher sees its
   * other end as an accepted connection.
   */
  public Connection self() {
    return engine.connector().self();
  }

  /**
   * Sends one message on many of this messenger's connections. Its data is checksummed once and
   * held once: shared if it lies in a {@link DataBuffer} or a large received message, and otherwise
   * copied before this returns. A recipient that is slow, or whose queue is full, delays no other
   * recipient.
   *
   * @param fates is called once for each recipient that accepted the message, on that connection's
   *     worker, with the message's fate there
   * @return whether each recipient accepted the message, in the order of {@code recipients}
   * @throws IllegalArgumentException if the message is too large for any recipient. Then none gets
   *     it.
   */
  public List<SendResult> fanOut(
      List<Connection> recipients, Envelope message, BiConsumer<Connection, Fate> fates) {
    List<AsyncConnection> own = new ArrayList<>(recipients.size());
    for (Connection recipient : recipients) {
      if (recipient.messenger() != this) {
        throw new IllegalArgumentException(recipient + " is another messenger's connection");
      }
      own.add((AsyncConnection) recipient);
    }
    return engine
        .fanOut()
        .send(own, OutgoingMessage.of(message).seal(Header.MESSAGE, null), requireNonNull(fates));
  }

  /**
   * Joins a multicast group, such as {@code udp://239.1.2.3:7000} or the same with {@code rdma://},
   * and waits until that is done. Datagrams are neither reliable nor authenticated: see {@link
   * Group}. Each call adds one subscriber, and all of this messenger's subscribers to a group use
   * the same membership of it.
   *
   * @throws IllegalStateException on a worker, which must not block
   */
  public Group join(Address group, Subscriber subscriber) throws IOException, InterruptedException {
    requireNonNull(subscriber);
    context.workers().checkMayBlock();
    Subscription subscription = engine.groups().subscribe(group);
    Group joined = new Group(subscription);
    Datagram view = new Datagram(subscription);
    engine.groups().start(subscription, () -> subscriber.onDatagram(joined, view.position(0)));
    return joined;
  }

  /** As {@link #join(Address, Subscriber)}. */
  public Group join(String group, Subscriber subscriber) throws IOException, InterruptedException {
    return join(Address.parse(group), subscriber);
  }

  /**
   * Returns whether the calling thread is a worker, of this messenger or of another, and so must
   * not block.
   */
  public boolean isOnWorker() {
    return context.workers().isAnyCurrent();
  }

  /**
   * Changes limits, throttles and time-outs, for open connections too. It takes a file as {@link
   * MessengerBuilder#configure(Path)} does, and a key that the file does not have keeps its value.
   * Lowering a limit takes nothing away: a connection or a peer that holds more than the new limit
   * gets no more until it is below that limit.
   *
   * @throws IllegalArgumentException with a line for each problem, such as a new value for a key
   *     that cannot change while the messenger runs. Then nothing is changed.
   * @throws IOException if the file cannot be read
   */
  public void reconfigure(Path file) throws IOException {
    synchronized (context.current()) {
      engine.reconfigure(
          MessengerBuilder.toReconfigure(context.settings()).configure(file).settings);
    }
  }

  /** As {@link #reconfigure(Path)}, from a map. Each value stands for its {@code toString()}. */
  public void reconfigure(Map<String, ?> values) {
    synchronized (context.current()) {
      engine.reconfigure(
          MessengerBuilder.toReconfigure(context.settings()).configure(values).settings);
    }
  }

  /**
   * As {@link #reconfigure(Path)}, from the properties that {@link
   * MessengerBuilder#configure(Properties, String)} would read.
   */
  public void reconfigure(Properties properties, String prefix) {
    synchronized (context.current()) {
      engine.reconfigure(
          MessengerBuilder.toReconfigure(context.settings())
              .configure(properties, prefix)
              .settings);
    }
  }

  /** Returns the settings in effect, as {@link MessengerBuilder#settings} does. */
  public Map<String, String> settings() {
    return Setting.showAll(context.settings());
  }

  /** Returns the connections that have not ended. */
  public List<Connection> connections() {
    return engine.table().snapshot().stream().map(each -> each.status().handle()).toList();
  }

  /** Returns a snapshot of the counters, over all the connections that there have been. */
  public Map<Counter, Long> counters() {
    return engine.counters();
  }

  /**
   * Starts to measure requests and queues, with one {@link PeerMetrics} for each combination of
   * peer type and transport. Until this is called, those measurements cost nothing. {@code
   * observer} is given each {@code PeerMetrics} once: now, or when that combination first has a
   * connection. The observer may be called on a worker, so it must not block or call this
   * messenger.
   */
  public void observe(Consumer<? super PeerMetrics> observer) {
    engine.observe(requireNonNull(observer));
  }

  /**
   * Returns a text, for people to read, that describes each connection and what it is waiting for.
   * This waits up to 5 s for each worker to answer, so do not call it on a worker.
   */
  public String dump() {
    return Dump.of(engine);
  }

  /**
   * Frees the addresses that this messenger listens on, so that another messenger can bind them.
   * Its connections go on, but a peer that loses its link cannot dial a new one. Unless the caller
   * is a worker, this waits up to 5 s for the addresses to be free.
   */
  public void stopListening() {
    engine.stopListening();
  }

  /** Calls {@link Connection#markDown} on every connection. */
  public void markDownAll() {
    connections().forEach(Connection::markDown);
  }

  /**
   * Returns the two pools of chunks, called Clusters, that this messenger's links send from and
   * receive into. To build a message's data where it can leave without a copy, take a chunk of the
   * send Cluster, write into it, and {@linkplain Connection#lend lend} it. The links need those
   * chunks too, so hold few, and briefly. Once the messenger has closed and every chunk is back,
   * the Clusters hand out no more.
   */
  public MemoryManager memory() {
    return engine.memory().clusters();
  }

  /**
   * Returns a page-aligned, off-heap buffer from the messenger's pool, which the caller must close.
   * The buffer is not zeroed. Such buffers do not count against {@link
   * MessengerBuilder#memoryLimit} until they are sent, so the caller must bound how many it holds.
   */
  public DataBuffer allocate(int bytes) {
    Settings.checkRange("A buffer's length", bytes, 0, Settings.MAX_MESSAGE_BYTES);
    return SharedBuffer.of(context.allocator().takeBulk(bytes), bytes, context.leaks());
  }

  /**
   * Returns a {@link DataBuffer} over memory that the application manages, such as a Netty {@code
   * ByteBuf}'s. Its bytes are the remaining bytes of each of {@code parts} in turn. The memory need
   * not be {@linkplain #register registered}.
   *
   * <p>A part that a worker cannot safely read is copied now: one on the heap, in a confined arena,
   * or in a mapped file. Such a buffer can be sent, but no data can land in it.
   *
   * @param released runs once, on any thread, when the buffer is closed and no message has it. The
   *     memory must stay valid until then. The callback must not block, and does not run if this
   *     method throws
   */
  public DataBuffer wrap(ByteBuffer[] parts, Runnable released) {
    requireNonNull(released);
    return SharedBuffer.wrap(
        parts,
        () -> Callbacks.run(released, context.warnings()),
        context.allocator(),
        context.leaks());
  }

  /** As {@link #wrap(ByteBuffer[], Runnable)}, for one part. */
  public DataBuffer wrap(ByteBuffer memory, Runnable released) {
    return wrap(new ByteBuffer[] {memory}, released);
  }

  /**
   * Returns one buffer that stands for up to 65,536 others, end to end, with no copy. Data that
   * lands in it fills each of them in turn. It has a reference of its own to each, so the caller
   * still closes {@code buffers}.
   */
  public DataBuffer concat(List<DataBuffer> buffers) {
    return SharedBuffer.concat(buffers, context.leaks());
  }

  /**
   * Lets RDMA devices use the caller's memory in place. Each device registers the memory when it
   * first needs it, if the locked-memory limit allows. Keep nothing but messages' data in this
   * memory. A peer is given access only to the bytes of the transfer at hand, but nothing except
   * the device enforces that bound.
   *
   * @param memory from {@code Arena.ofAuto()}, {@code Arena.global()} or a direct buffer. A mapped
   *     file is refused, because truncating it would crash the JVM.
   */
  public RegisteredMemory register(MemorySegment memory) {
    return RegisteredMemory.of(engine, context.registry().add(memory));
  }

  /**
   * Allocates zeroed, page-aligned memory and {@linkplain #register registers} it. A peer on the
   * same host can map the {@linkplain RegisteredMemory#publish published} parts of this memory, and
   * so move their bytes with a single copy, which it cannot do with other memory. To allow that,
   * the memory lies in {@code /dev/shm} if {@code messenger-shm} is present and there is room.
   * Otherwise it is ordinary off-heap memory.
   *
   * <p>The memory does not count against {@link MessengerBuilder#memoryLimit}. It is freed when it
   * has been closed, and its slices, regions and batches have ended.
   */
  public RegisteredMemory allocateRegistered(long bytes) {
    if (bytes <= 0) {
      throw new IllegalArgumentException("Cannot allocate " + bytes + " bytes");
    }
    BulkRegion memory = context.transports().allocate(bytes, context.warnings());
    return RegisteredMemory.of(engine, context.registry().add(memory));
  }

  /**
   * Runs one pass of a messenger from {@link MessengerBuilder#startPolled}: it writes what has been
   * sent, reads what has arrived, and makes the callbacks that are due. It never blocks, and
   * returns how much it did, which is 0 if it was idle. Call it at least every few milliseconds.
   *
   * <p>The first thread to call it becomes the messenger's worker, for as long as that thread
   * lives. That thread's sends go straight into the connections' queues, and the thread may not
   * call the methods that block. Other threads may use the messenger as usual.
   *
   * @throws IllegalStateException if the messenger has threads of its own, if another thread polls
   *     it, or from one of its callbacks
   */
  public int poll() {
    return polled().poll();
  }

  /**
   * Returns a messenger from {@link MessengerBuilder#startPolled} as an Agrona agent, whose work is
   * {@link #poll}. Closing the agent closes the messenger, and closing the messenger terminates the
   * agent.
   */
  public Agent asAgent() {
    PolledWorker worker = polled();
    return new Agent() {
      @Override
      public int doWork() {
        if (worker.hasStopped()) {
          throw new AgentTerminationException();
        }
        return worker.poll();
      }

      @Override
      public void onClose() {
        close();
      }

      @Override
      public String roleName() {
        return "cuttle-" + name();
      }
    };
  }

  /**
   * Closes every connection gracefully, as {@link Connection#close} does, and then stops the
   * workers. This method waits for all that, unless it is called from one of this messenger's own
   * callbacks. An interrupt does not cut the wait short, and stays set. Retained messages stay
   * valid. A polled messenger is run to its end by this call, unless another thread polls it.
   *
   * <p>A callback that never returns delays this method by {@link MessengerBuilder#closeTimeout} or
   * by a second, whichever is longer. The close then finishes by itself if the callback does
   * return.
   */
  @Override
  public void close() {
    engine.beginClose();
    engine.awaitClosed(requireNonNull(runner), 0);
  }

  /**
   * Shuts the messenger down gracefully: it takes no new requests or streams, finishes those that
   * it has, and then closes. Peers are told, so that their new calls fail at once and are
   * {@linkplain Fate#of safe to retry} elsewhere. Meanwhile plain messages still arrive, and
   * handlers can make calls of their own. After {@code timeout} the messenger closes even if calls
   * are unfinished. This method waits until the messenger has closed, with the same exceptions as
   * {@link #close}.
   */
  public void drain(Duration timeout) {
    long nanos = Settings.nanos(timeout);
    engine.beginDrain(nanos);
    engine.awaitClosed(requireNonNull(runner), nanos);
  }

  @Override
  public String toString() {
    return "Messenger '" + name() + "' on " + addresses();
  }

  void logUndelivered(Connection connection, int type, Fate fate) {
    context
        .warnings()
        .warn(
            Warning.UNDELIVERED,
            "A message of type " + type + " to " + connection + " is undelivered: " + fate);
  }

  Messenger start() {
    runner = WorkerThreads.start(engine, publish());
    return this;
  }

  Messenger startPolled(PolledClock clock) {
    runner = new PolledWorker(engine, clock, publish());
    return this;
  }

  /**
   * Publishes the messenger over JMX if the settings say so, and returns the task that withdraws it
   * again.
   */
  private Runnable publish() {
    return context.settings().jmx ? CountersBean.register(engine) : () -> {};
  }

  private PolledWorker polled() {
    if (runner instanceof PolledWorker worker) {
      return worker;
    }
    throw new IllegalStateException(
        "The messenger '" + name() + "' has threads of its own. Start it with startPolled().");
  }
}
