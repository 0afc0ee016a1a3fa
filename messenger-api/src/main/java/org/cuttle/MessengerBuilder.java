package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.InetAddress;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.Callable;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.agrona.concurrent.IdleStrategy;
import org.agrona.concurrent.NanoClock;
import org.cuttle.internal.engine.PolledClock;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.settings.Configuration;
import org.cuttle.internal.settings.CredentialFiles;
import org.cuttle.internal.settings.Secrets;
import org.cuttle.internal.settings.Setting;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.text.Text;
import org.cuttle.memory.HugePages;
import org.cuttle.memory.os.Libc;
import org.cuttle.transport.TransportProvider;
import org.jspecify.annotations.Nullable;

/**
 * A messenger's settings, from {@link Messenger#builder}. One thread at a time may use it, and it
 * may start many messengers.
 */
public final class MessengerBuilder {
  Settings settings;

  /**
   * The settings of the messenger that this builder is to reconfigure, if that is what it is for.
   */
  private @Nullable Settings running;

  MessengerBuilder(Settings settings) {
    this.settings = settings;
  }

  static MessengerBuilder toReconfigure(Settings running) {
    MessengerBuilder builder = new MessengerBuilder(running);
    builder.running = running;
    return builder;
  }

  /**
   * Applies a file of {@code key = value} lines, whose keys are the names of these methods. A later
   * call on this builder overrides what the file has set.
   *
   * @throws IllegalArgumentException with a line for each problem in the file. Then nothing is
   *     changed.
   * @throws IOException if the file cannot be read
   */
  public MessengerBuilder configure(Path file) throws IOException {
    settings = newConfiguration().apply(file);
    return this;
  }

  /** As {@link #configure(Path)}, from a map. Each value stands for its {@code toString()}. */
  public MessengerBuilder configure(Map<String, ?> values) {
    settings = newConfiguration().apply(values);
    return this;
  }

  /** As {@link #configure(Path)}, from properties and their defaults. */
  public MessengerBuilder configure(Properties properties) {
    return configure(properties, "");
  }

  /**
   * As {@link #configure(Properties)}, from those of an application's own properties whose keys
   * start with {@code prefix} and a dot.
   */
  public MessengerBuilder configure(Properties properties, String prefix) {
    Map<Object, Object> all = new HashMap<>(properties);
    properties
        .stringPropertyNames()
        .forEach(key -> all.putIfAbsent(key, properties.getProperty(key)));
    String start = prefix.isEmpty() || prefix.endsWith(".") ? prefix : prefix + ".";
    Map<String, Object> own = new HashMap<>();
    all.forEach(
        (key, value) -> {
          if (key.toString().startsWith(start)) {
            own.put(key.toString().substring(start.length()), value);
          }
        });
    return configure(own);
  }

  /**
   * Returns the settings in effect, by key, in the form that {@link #configure(Map)} reads.
   *
   * @throws IllegalArgumentException if the settings contradict each other, as {@link #start} would
   */
  public Map<String, String> settings() {
    return Setting.showAll(settings.freeze());
  }

  /**
   * Sets this messenger's type, which names its role, such as {@code osd}. Peers choose their
   * {@linkplain #policy(String, Policy) policy} for this messenger by it. Default: {@code client}.
   */
  public MessengerBuilder type(String type) {
    settings.type = Settings.checkText("The type", type);
    return this;
  }

  /**
   * Sets the name of the cluster that this messenger belongs to. Peers and datagrams that have any
   * other cluster name are turned away. Default: {@code default}.
   */
  public MessengerBuilder cluster(String name) {
    settings.cluster = Settings.checkText("The cluster's name", name);
    return this;
  }

  /** Sets a number that peers see as {@link Peer#applicationVersion}. Default: 0. */
  public MessengerBuilder applicationVersion(long version) {
    settings.applicationVersion = version;
    return this;
  }

  /** As {@link #bind(Address)}. */
  public MessengerBuilder bind(String address) {
    return bind(Address.parse(address));
  }

  /**
   * Adds an address to listen on. An address with no scheme, such as {@code host:port}, listens on
   * every transport that works.
   */
  public MessengerBuilder bind(Address address) {
    settings.binds = with(settings.binds, address);
    return this;
  }

  /**
   * Sets the address at which peers dial back, for use behind NAT. Port 0 stands for the bound
   * port. Default: the first bound address that is neither loopback nor link-local. If that is a
   * wildcard, each peer is given the address from which this host sends to that peer.
   */
  public MessengerBuilder advertise(Address address) {
    settings.advertised = requireNonNull(address);
    return this;
  }

  /** As {@link #advertise(Address)}. */
  public MessengerBuilder advertise(String address) {
    return advertise(Address.parse(address));
  }

  /**
   * Sets the callbacks that get messages and events. Without a dispatcher, each message that
   * arrives is logged as an error.
   */
  public MessengerBuilder dispatcher(Dispatcher dispatcher) {
    settings.dispatcher = requireNonNull(dispatcher);
    return this;
  }

  /**
   * Sets a handler for exceptions that Cuttle's own code throws: when memory runs out, when lent
   * memory was freed too early, or because of a bug. The connections that such a failure affects
   * are reset. If a worker keeps failing, the messenger closes, and the last error says so. The
   * handler runs on the thread that failed, and must not block. Each failure is also counted and
   * logged.
   */
  public MessengerBuilder errorHandler(Consumer<Throwable> handler) {
    settings.errorHandler = requireNonNull(handler);
    return this;
  }

  /** Runs the callbacks on {@code executor}, where they may block. Default: on the workers. */
  public MessengerBuilder dispatchOn(Executor executor) {
    settings.executor = requireNonNull(executor);
    return this;
  }

  /** Runs the callbacks on virtual threads, where they may block. */
  public MessengerBuilder dispatchOnVirtualThreads() {
    return dispatchOn(Settings.VIRTUAL_THREADS);
  }

  /**
   * Lets the handlers of one connection's requests run at the same time. Up to {@code most} run for
   * each combination of connection, priority and {@linkplain Envelope#onBehalfOf depth}, and
   * further requests wait their turn. Handlers start in order, on the executor from {@link
   * #dispatchOn} or else on virtual threads. Plain messages and events still come one at a time and
   * in order, and {@code onClosed} comes after the last handler has returned. Default: one callback
   * at a time for each connection.
   */
  public MessengerBuilder dispatchConcurrently(int most) {
    settings.concurrentRequests =
        Settings.checkRange("The number of concurrent requests", most, 1, Integer.MAX_VALUE);
    return settings.executor == null ? dispatchOnVirtualThreads() : this;
  }

  /**
   * Sets the general policy, which applies to peers whose type has no {@linkplain #policy(String,
   * Policy) policy of its own}. Default: {@link Policy#losslessClient} when dialling, and {@link
   * Policy#statefulServer} when accepting. A server policy never dials, so if you set one, dialling
   * still uses the default.
   *
   * <p>Any limits that {@code policy} sets become the messenger's general limits, which apply
   * wherever another policy sets none. The other general limits stay as they were.
   */
  public MessengerBuilder policy(Policy policy) {
    settings.setPolicy(null, policy.values);
    return this;
  }

  /**
   * Sets the policy for peers of one {@linkplain #type type}. Where no limit has been set for that
   * type, the {@linkplain #policy(Policy) general} limit applies.
   */
  public MessengerBuilder policy(String peerType, Policy policy) {
    settings.setPolicy(requireNonNull(peerType), policy.values);
    return this;
  }

  /**
   * Limits the received messages that the application holds at one time, in callbacks or retained,
   * over all connections. Messages that it has read from streams count too. Urgent messages and
   * replies do not count. At the limit, further messages wait to be dispatched, and their senders
   * are pushed back. Default: no limit but {@link #memoryLimit}.
   *
   * <p>A handler that holds a message may be waiting for a deeper call or for a stream's next
   * message, and would wait for ever if the throttle kept that out. So one message of each
   * {@linkplain Envelope#onBehalfOf depth}, and one message from streams, is always let through.
   */
  public MessengerBuilder throttle(long bytes, int messages) {
    settings.throttle = new Settings.Limit(bytes, messages);
    return this;
  }

  /** As {@link #throttle(long, int)}, for all the peers of one type together. */
  public MessengerBuilder throttle(String peerType, long bytes, int messages) {
    Settings.Limit limit = new Settings.Limit(bytes, messages);
    settings.throttles = Settings.with(settings.throttles, peerType, limit);
    return this;
  }

  /** Adds a transport. It takes the place of one with the same scheme on the class path. */
  public MessengerBuilder transport(TransportProvider provider) {
    settings.transports = with(settings.transports, provider);
    return this;
  }

  /**
   * Restricts bare addresses, which are those with no scheme, to these transports, such as {@code
   * rdma} and {@code tcp}. By default, or if none is named, bare addresses use every transport that
   * is found.
   */
  public MessengerBuilder bareSchemes(String... schemes) {
    settings.bareSchemes =
        Stream.of(schemes).map(scheme -> new Address(scheme, "localhost", 0).scheme()).toList();
    return this;
  }

  /** Sets the local address that links are dialled from. Default: the system chooses. */
  public MessengerBuilder sourceAddress(InetAddress address) {
    settings.sourceAddress = requireNonNull(address);
    return this;
  }

  /**
   * Sets the IP traffic class byte: DSCP × 4. RoCE fabrics choose their queue by it. Default: 0.
   */
  public MessengerBuilder trafficClass(int trafficClass) {
    settings.trafficClass = Settings.checkRange("trafficClass", trafficClass, 0, 255);
    return this;
  }

  /** Sets whether the counters and {@link Messenger#dump} are published over JMX. Default: off. */
  public MessengerBuilder jmx(boolean published) {
    settings.jmx = published;
    return this;
  }

  /**
   * Sets whether the JVM may exit while the messenger is open. Messages that are unacknowledged at
   * such an exit are lost with no report. Default: off.
   */
  public MessengerBuilder daemon(boolean on) {
    settings.daemon = on;
    return this;
  }

  /**
   * Sets a callback that chooses the buffer into which the data of each message and request is
   * received. Default: the messenger uses its own memory.
   */
  public MessengerBuilder placement(Placement placement) {
    settings.placement = requireNonNull(placement);
    return this;
  }

  /**
   * Sets whether a message, buffer or chunk that is never closed is logged, with where it was
   * taken. That is slow. Default: off.
   */
  public MessengerBuilder leakDetection(boolean on) {
    settings.leakDetection = on;
    return this;
  }

  /**
   * Places the memory for messages on the NUMA node of an RDMA device or a network interface, such
   * as {@code mlx5_0}. That needs Linux and {@code --enable-native-access}. If it cannot be done,
   * the messenger logs why and runs anyway.
   */
  public MessengerBuilder memoryNear(String device) {
    settings.memoryNear = Settings.checkDevice(device);
    return this;
  }

  /**
   * Pins the workers to these processors: the first worker to the first processor, and so on in
   * turn. That needs Linux and {@code --enable-native-access}. If it cannot be done, the messenger
   * logs why and runs anyway.
   */
  public MessengerBuilder pinWorkers(int... cpus) {
    settings.cpus =
        IntStream.of(cpus)
            .mapToObj(cpu -> Settings.checkRange("A CPU's number", cpu, 0, Libc.MAX_CPUS - 1))
            .toList();
    return this;
  }

  /**
   * Sets the number of workers, which are the messenger's event-loop threads. Each connection is
   * served by one worker, so one peer can use several only through {@linkplain Policy#withLanes
   * lanes}. Default: 1.
   */
  public MessengerBuilder workers(int workers) {
    settings.workers = Settings.checkRange("workers", workers, 1, 1024);
    return this;
  }

  /**
   * Sets how long a worker that has run out of work keeps polling before it sleeps. Polling uses a
   * processor, but saves the time that waking the worker takes. Zero turns polling off. Default:
   * 250 µs.
   *
   * <p>With a duration of up to 1 ms, a worker does not poll while other threads want its
   * processor, or if the process has only one processor. A longer duration tells Cuttle that you
   * have set a processor aside for each worker, so the worker polls in those cases too.
   */
  public MessengerBuilder spin(Duration duration) {
    settings.spinNanos = Settings.nanos(duration);
    return this;
  }

  /**
   * Has each worker wait with an Agrona strategy from {@code strategies}, in place of {@link
   * #spin}. Nothing wakes such a worker, so whatever time the strategy sleeps is added to a
   * message's latency.
   */
  public MessengerBuilder idleStrategy(Supplier<? extends IdleStrategy> strategies) {
    settings.idleStrategies = requireNonNull(strategies);
    return this;
  }

  /**
   * Sets the size of a chunk, which is one of the fixed-size buffers that links send from and
   * receive into. It must be a power of two from 4 to 128 KiB. Default: 16 KiB.
   */
  public MessengerBuilder chunkSize(int bytes) {
    Settings.checkRange("chunkSize", bytes, 4096, Header.MAX_WHOLE_FRAME_BYTES);
    if (Integer.bitCount(bytes) != 1) {
      throw new IllegalArgumentException("chunkSize must be a power of two, not " + bytes);
    }
    settings.chunkSize = bytes;
    return this;
  }

  /**
   * Sets the size from which a message's data is moved by an RDMA Read or Write, and not by RDMA
   * sends. It must be 16 KiB or more. Data that a device can already reach in place, such as that
   * of a buffer from {@link Messenger#allocate}, is moved that way from a quarter of this size.
   * Default: 64 KiB.
   */
  public MessengerBuilder oneSidedSize(long bytes) {
    settings.oneSidedBytes =
        Settings.checkRange("oneSidedSize", bytes, 16 * 1024, Settings.MAX_MESSAGE_BYTES);
    return this;
  }

  /**
   * Sets the size of the receive Cluster, which is the pool of chunks that links receive into. Each
   * RDMA link needs some of those chunks, so this size bounds the number of RDMA links. Default: 4
   * MiB plus 256 KiB for each worker after the first, or the least that the workers need if that is
   * more.
   */
  public MessengerBuilder receiveMemory(long bytes) {
    settings.receiveBytes = Settings.checkRange("receiveMemory", bytes, 1, 1 << 30);
    return this;
  }

  /**
   * Sets the size of the send Cluster, which is the pool of chunks that links send from. Default: 2
   * MiB, or 128 KiB for each worker if that is more.
   */
  public MessengerBuilder sendMemory(long bytes) {
    settings.sendBytes = Settings.checkRange("sendMemory", bytes, 1, 1 << 30);
    return this;
  }

  /**
   * Sets the most memory, on and off the heap, that this messenger holds for messages. That covers
   * the bytes that peers have been given credit to send, received messages that are retained or
   * wait for dispatch, and messages that are queued for peers. At the limit, senders wait. The
   * limit must be at least 4 MiB, and at least four times {@link #maxMessageSize}. Default: a
   * quarter of the machine's or the container's memory, but no more than four times the heap, and
   * at least 256 MiB.
   */
  public MessengerBuilder memoryLimit(long bytes) {
    Settings.checkRange("memoryLimit", bytes, 4 << 20, Settings.MAX_MEMORY_BYTES);
    settings.memoryBytes = bytes;
    return this;
  }

  /**
   * Sets whether the off-heap memory that holds messages' bytes comes from huge pages. If huge
   * pages run out after the start, the messenger logs a warning and uses ordinary pages. Default:
   * off.
   */
  public MessengerBuilder hugePages(HugePages mode) {
    settings.hugePages = requireNonNull(mode);
    return this;
  }

  /**
   * Sets the most data that a message may have, from 1 KiB to 1 GiB. Default: 64 MiB, or a quarter
   * of a smaller {@link #memoryLimit}.
   */
  public MessengerBuilder maxMessageSize(long bytes) {
    settings.maxMessageBytes =
        Settings.checkRange(
            "maxMessageSize", bytes, Greeting.MIN_MAX_DATA_BYTES, Settings.MAX_MESSAGE_BYTES);
    return this;
  }

  /** Sets the most front that a message may have, from 1 KiB to 32 KiB. Default: 32 KiB. */
  public MessengerBuilder maxFrontSize(int most) {
    settings.maxFrontBytes =
        Settings.checkRange(
            "maxFrontSize", most, Greeting.MIN_MAX_DATA_BYTES, Header.MAX_FRONT_BYTES);
    return this;
  }

  /**
   * Sets the most connections that this messenger may have, both accepted and dialled. At the
   * limit, peers that dial are refused, and so is each new connection from {@link
   * Messenger#connect}. Default: 32,768.
   */
  public MessengerBuilder maxConnections(int most) {
    settings.maxConnections = Settings.checkRange("maxConnections", most, 1, Integer.MAX_VALUE);
    return this;
  }

  /**
   * Sets how many incoming handshakes a worker may have unfinished. When one more comes, the oldest
   * is dropped. The same number limits the dials that a worker has in progress, and further dials
   * wait their turn. Default: 4 for each MiB of the heap, but at least 64 and at most 1,024.
   */
  public MessengerBuilder maxHandshakes(int most) {
    settings.maxHandshakes = Settings.checkRange("maxHandshakes", most, 1, Integer.MAX_VALUE);
    return this;
  }

  /**
   * Sets how many sessions this messenger keeps for clients that have lost their links and may come
   * back. When that many are waiting, the next session that loses its link is reset. Default:
   * 16,384.
   */
  public MessengerBuilder maxWaitingSessions(int most) {
    settings.maxWaitingSessions =
        Settings.checkRange("maxWaitingSessions", most, 0, Integer.MAX_VALUE);
    return this;
  }

  /**
   * Sets how many of one connection's requests, streams included, may await their replies. The same
   * number limits calls in the other direction: those of the peer's unanswered requests whose
   * stream or {@link Replier} a handler here has taken. Default: 65,536.
   */
  public MessengerBuilder maxPendingRequests(int most) {
    settings.maxPendingRequests =
        Settings.checkRange("maxPendingRequests", most, 1, Integer.MAX_VALUE);
    return this;
  }

  /** Requires TLS on every link. Default: none. */
  public MessengerBuilder tls(Tls tls) {
    settings.tls = tls.config;
    settings.tlsFiles = Map.of();
    return this;
  }

  /**
   * Sets whether those who dial this messenger must show a certificate. If they need not, anybody
   * gets in, unless a secret, an {@link Authenticator} or a {@link Gate} keeps them out. Default:
   * required.
   */
  public MessengerBuilder tlsClientCertificates(ClientCertificates mode) {
    settings.clientCertificates = requireNonNull(mode);
    return this;
  }

  /**
   * Has both ends of every link prove that they hold a secret from a file. The file has one line
   * with the secret, or, while you change secrets, two lines with the old and the new one. Each
   * secret must have 16 characters or more. The file is read now, and again for each handshake.
   * Default: none.
   */
  public MessengerBuilder secretFile(Path file) throws IOException {
    settings.useFile(CredentialFiles.SECRET, file);
    return this;
  }

  /**
   * As {@link #secretFile}, with a supplier of one or two secrets of 16 bytes or more. It is called
   * now, and again for each handshake on a virtual thread, where it may block. If a later call
   * fails or takes over a second, the last good secrets stay in use.
   *
   * @throws IOException if the supplier fails now, or if a secret is too short
   */
  public MessengerBuilder secret(Callable<List<byte[]>> secrets) throws IOException {
    settings.secrets = new Secrets(discreet(secrets));
    settings.forgetFile(CredentialFiles.SECRET);
    return this;
  }

  /**
   * Sets the supplier of the token, of up to 16 KiB, that this end shows to a server with an {@link
   * Authenticator}. The supplier is called for each link that this end dials to such a server, and
   * whenever that server asks again. It runs on a virtual thread, possibly at the same time as
   * other calls to it, and may block within the same time limit as an authenticator. Tokens need
   * TLS. Default: none.
   */
  public MessengerBuilder token(Callable<byte[]> supplier) {
    settings.token = discreet(supplier);
    settings.forgetFile(CredentialFiles.TOKEN);
    return this;
  }

  /**
   * Sets who judges the token of each peer that dials this messenger. It needs TLS. Default: none.
   */
  public MessengerBuilder authenticator(Authenticator authenticator) {
    settings.authenticator = requireNonNull(authenticator);
    settings.forgetFile(CredentialFiles.ACCEPTED_TOKENS);
    return this;
  }

  /** Sets who decides which peers to talk to. Default: all are admitted. */
  public MessengerBuilder gate(Gate gate) {
    settings.gate = requireNonNull(gate);
    return this;
  }

  /** Sets how long one link may take to come up and shake hands. Default: 10 s. */
  public MessengerBuilder handshakeTimeout(Duration timeout) {
    settings.handshakeNanos = positive("handshakeTimeout", timeout);
    return this;
  }

  /**
   * Sets how long a link may receive nothing before it counts as dead. A live peer sends
   * keepalives, so an idle link does not time out. Default: 10 s.
   */
  public MessengerBuilder silenceTimeout(Duration timeout) {
    settings.silenceNanos = positive("silenceTimeout", timeout);
    return this;
  }

  /** Sets how long a lossless session waits without a link before it resets. Default: 5 min. */
  public MessengerBuilder sessionTimeout(Duration timeout) {
    settings.sessionNanos = positive("sessionTimeout", timeout);
    return this;
  }

  /** Sets how long closing waits for accepted messages to be acknowledged. Default: 5 s. */
  public MessengerBuilder closeTimeout(Duration timeout) {
    settings.closeNanos = Settings.nanos(timeout);
    return this;
  }

  /**
   * Starts a messenger with these settings: allocates its memory, binds its addresses and starts
   * its workers. The caller must close the messenger.
   *
   * @throws IOException if an address cannot be bound, or required huge pages cannot be had
   */
  public Messenger start() throws IOException {
    long origin = System.nanoTime();
    NanoClock clock = () -> System.nanoTime() - origin;
    return new Messenger(settings.freeze(), clock, new SecureRandom()).start();
  }

  /**
   * As {@link #start}, but with no threads: the application calls {@link Messenger#poll}. There
   * must be one worker.
   */
  public Messenger startPolled() throws IOException {
    return startPolled(settings.freeze(), System::nanoTime);
  }

  /**
   * As {@link #startPolled()}, with all time-outs on the application's clock, which must never go
   * back. That makes tests repeatable: if one thread polls all the messengers on an {@link
   * org.cuttle.transport.memory.InMemoryNetwork}, they behave in the same way in every run.
   */
  public Messenger startPolled(NanoClock clock) throws IOException {
    Settings frozen = settings.freeze();
    frozen.repeatable = true;
    return startPolled(frozen, requireNonNull(clock));
  }

  private static Messenger startPolled(Settings frozen, NanoClock given) throws IOException {
    if (frozen.workers != 1) {
      throw new IllegalArgumentException(
          "A polled messenger has one worker, not "
              + frozen.workers
              + ". Start one for each thread.");
    }
    PolledClock clock = new PolledClock(given);
    return new Messenger(frozen, clock, new SecureRandom()).startPolled(clock);
  }

  /**
   * Returns a configuration that works on a copy of the settings, so that nothing is changed if any
   * line has a problem.
   */
  private Configuration newConfiguration() {
    Settings draft = settings.copy();
    return new Configuration(new MessengerBuilder(draft), draft, running);
  }

  /** Returns a supplier whose failures cannot quote a secret or a token. */
  private static <T> Callable<T> discreet(Callable<T> supplier) {
    requireNonNull(supplier);
    return () -> {
      try {
        return supplier.call();
      } catch (Throwable e) {
        throw new IOException("The supplier threw " + Text.withoutMessage(e));
      }
    };
  }

  private static long positive(String what, Duration timeout) {
    if (timeout.compareTo(Duration.ofMillis(1)) < 0) {
      throw new IllegalArgumentException(what + " must be at least 1 ms");
    }
    return Settings.nanos(timeout);
  }

  private static <T> List<T> with(List<T> list, T added) {
    return Stream.concat(list.stream(), Stream.of(requireNonNull(added))).toList();
  }
}
