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
   * Applies a file of {@code key = value} lines, whose keys are the names of these methods. Later
   * calls outrank it.
   *
   * @throws IllegalArgumentException with a line for each problem in it. Then nothing is changed.
   * @throws IOException if it cannot be read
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
   * @throws IllegalArgumentException if they contradict each other, as {@link #start} would
   */
  public Map<String, String> settings() {
    return Setting.showAll(settings.freeze());
  }

  /** Sets the type by which peers choose their policy for this messenger. Default: client. */
  public MessengerBuilder type(String type) {
    settings.type = Settings.checkText("The type", type);
    return this;
  }

  /**
   * Sets the name of the cluster. Peers and datagrams of any other are turned away. Default:
   * default.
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

  /** Adds an address to listen on. A bare one listens on every transport that works. */
  public MessengerBuilder bind(Address address) {
    settings.binds = with(settings.binds, address);
    return this;
  }

  /**
   * Sets the address at which peers dial back, for use behind NAT. Port 0 stands for the bound
   * port. Default: the first bound address that is neither loopback nor link-local. A wildcard
   * stands for the address of this host that leads to the peer.
   */
  public MessengerBuilder advertise(Address address) {
    settings.advertised = requireNonNull(address);
    return this;
  }

  /** As {@link #advertise(Address)}. */
  public MessengerBuilder advertise(String address) {
    return advertise(Address.parse(address));
  }

  /** Sets the callbacks. Without them, a message that arrives is logged as an error. */
  public MessengerBuilder dispatcher(Dispatcher dispatcher) {
    settings.dispatcher = requireNonNull(dispatcher);
    return this;
  }

  /**
   * Sets who is told when the engine itself throws: when memory runs out, when lent memory was
   * freed, or for a bug. The connections that it touched are reset. If a worker keeps failing, the
   * messenger closes, and the last error says so. The handler runs on the thread that failed, and
   * must not block. Each failure is also counted and logged.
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
   * Runs requests side by side: up to {@code most} for each connection, priority and depth of call,
   * while the rest wait their turn. They start in order, on the executor from {@link #dispatchOn}
   * or else on virtual threads. Other messages and events still come one at a time and in order,
   * and {@code onClosed} comes after the last handler has returned. Default: one callback at a
   * time.
   */
  public MessengerBuilder dispatchConcurrently(int most) {
    settings.concurrentRequests =
        Settings.checkRange("The number of concurrent requests", most, 1, Integer.MAX_VALUE);
    return settings.executor == null ? dispatchOnVirtualThreads() : this;
  }

  /**
   * Sets the policy for peers whose type has none. Default: lossless client when dialling, and
   * stateful server when accepting. A server policy applies only to accepting, so dialling then
   * uses the default. The limits that the policy sets become the general ones, and the other limits
   * stay as they were.
   */
  public MessengerBuilder policy(Policy policy) {
    settings.setPolicy(null, policy.values);
    return this;
  }

  /** Sets the policy for peers of one type. A limit that is never set for it is the general one. */
  public MessengerBuilder policy(String peerType, Policy policy) {
    settings.setPolicy(requireNonNull(peerType), policy.values);
    return this;
  }

  /**
   * Limits the messages that the application has at one time, in a callback or retained. Those that
   * it reads from streams count too. Others wait, and their senders are pushed back. Urgent
   * messages and replies do not count. So that no call waits for itself, one message of each depth
   * of call, and one from streams, always passes. Default: no limit but {@link #memoryLimit}.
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
   * Keeps bare addresses to these transports, such as {@code rdma} and {@code tcp}. With none
   * named, the default, they use all that are found.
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

  /** Sets whether the counters and the dump are published over JMX. Default: off. */
  public MessengerBuilder jmx(boolean published) {
    settings.jmx = published;
    return this;
  }

  /**
   * Lets the JVM exit while the messenger is open. Whatever is unacknowledged then is lost with no
   * report. Default: off.
   */
  public MessengerBuilder daemon(boolean on) {
    settings.daemon = on;
    return this;
  }

  /** Sets who chooses where the data of messages and requests lands. Default: the messenger. */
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
   * Places the Clusters on the NUMA node of an RDMA device or a network interface, such as {@code
   * mlx5_0}. It needs Linux and native access. A refusal is only logged.
   */
  public MessengerBuilder memoryNear(String device) {
    settings.memoryNear = Settings.checkDevice(device);
    return this;
  }

  /**
   * Pins the workers to these processors, in turn. It needs Linux and native access. A refusal is
   * only logged.
   */
  public MessengerBuilder pinWorkers(int... cpus) {
    settings.cpus =
        IntStream.of(cpus)
            .mapToObj(cpu -> Settings.checkRange("A CPU's number", cpu, 0, Libc.MAX_CPUS - 1))
            .toList();
    return this;
  }

  /** Sets the number of worker threads. Default: 1. */
  public MessengerBuilder workers(int workers) {
    settings.workers = Settings.checkRange("workers", workers, 1, 1024);
    return this;
  }

  /**
   * Sets how long a worker polls after work before it sleeps. Default: 250 µs. With a duration of
   * up to 1 ms, a worker does not poll while other threads want its processor, or if the process
   * has only one. Where workers fill the processors, a busy one may instead take turns with the
   * virtual threads that it serves, on their carriers. A duration of zero turns off both the
   * polling and that sharing of carriers.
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

  /** Sets the size of a chunk: a power of two from 4 to 128 KiB. Default: 16 KiB. */
  public MessengerBuilder chunkSize(int bytes) {
    Settings.checkRange("chunkSize", bytes, 4096, Header.MAX_WHOLE_FRAME_BYTES);
    if (Integer.bitCount(bytes) != 1) {
      throw new IllegalArgumentException("chunkSize must be a power of two, not " + bytes);
    }
    settings.chunkSize = bytes;
    return this;
  }

  /**
   * Sets the size from which RDMA moves a message's data by Read or Write, and not by sends: 16 KiB
   * or more. Data that already lies in bulk memory goes that way from a quarter of this size.
   * Default: 64 KiB.
   */
  public MessengerBuilder oneSidedSize(long bytes) {
    settings.oneSidedBytes =
        Settings.checkRange("oneSidedSize", bytes, 16 * 1024, Settings.MAX_MESSAGE_BYTES);
    return this;
  }

  /**
   * Sets the size of the receive Cluster, which bounds the RDMA links. Default: 4 MiB plus 256 KiB
   * for each worker after the first, or the least that the workers need if that is more.
   */
  public MessengerBuilder receiveMemory(long bytes) {
    settings.receiveBytes = Settings.checkRange("receiveMemory", bytes, 1, 1 << 30);
    return this;
  }

  /**
   * Sets the size of the send Cluster. Default: 2 MiB, or 128 KiB for each worker if that is more.
   */
  public MessengerBuilder sendMemory(long bytes) {
    settings.sendBytes = Settings.checkRange("sendMemory", bytes, 1, 1 << 30);
    return this;
  }

  /**
   * Sets the most memory, on and off the heap, that this messenger holds for messages: its peers'
   * credit, the messages that are retained or wait for dispatch, and what is queued for them. At
   * the limit senders wait. It must be at least 4 MiB, and four times {@link #maxMessageSize}.
   * Default: a quarter of the machine's or the container's memory, but no more than four times the
   * heap, and at least 256 MiB.
   */
  public MessengerBuilder memoryLimit(long bytes) {
    Settings.checkRange("memoryLimit", bytes, 4 << 20, Settings.MAX_MEMORY_BYTES);
    settings.memoryBytes = bytes;
    return this;
  }

  /**
   * Sets whether the Clusters, which hold all messages' bytes, are filled from huge pages. If those
   * run out after the start, ordinary pages serve, with a warning. Default: off.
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
   * Sets at how many connections, dialled ones included, new peers and new dials are refused.
   * Default: 32,768.
   */
  public MessengerBuilder maxConnections(int most) {
    settings.maxConnections = Settings.checkRange("maxConnections", most, 1, Integer.MAX_VALUE);
    return this;
  }

  /**
   * Sets how many incoming handshakes a worker may have unfinished. When one more comes, the oldest
   * is dropped. It also limits the dials that a worker has in progress, and further dials wait
   * their turn. Default: 1,024, or 4 for each MiB of a smaller heap.
   */
  public MessengerBuilder maxHandshakes(int most) {
    settings.maxHandshakes = Settings.checkRange("maxHandshakes", most, 1, Integer.MAX_VALUE);
    return this;
  }

  /**
   * Sets how many clients' sessions may wait for a new link. A session that loses its link beyond
   * that number is reset. Default: 16,384.
   */
  public MessengerBuilder maxWaitingSessions(int most) {
    settings.maxWaitingSessions =
        Settings.checkRange("maxWaitingSessions", most, 0, Integer.MAX_VALUE);
    return this;
  }

  /**
   * Sets how many of one connection's requests, streams included, may await their replies. It also
   * bounds the peer's open calls whose stream or {@link Replier} a handler has taken. Default:
   * 65,536.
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
   * Has both ends of every link prove that they hold a secret from a file. The file has one secret
   * on a line, or an old and a new on two, each of 16 characters or more. It is read now, and again
   * for each handshake. Default: none.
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
   * Authenticator}. It is called for each link that this end dials to such a server, and whenever
   * that server asks again. It runs on a virtual thread, beside other calls, and may block as an
   * authenticator may. It needs TLS. Default: none.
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

  /** Sets the silence after which a link counts as dead. Peers keep it alive. Default: 10 s. */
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
   * Fills the memory, binds the addresses and starts the workers.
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
   * back. Messengers on an {@link org.cuttle.transport.memory.InMemoryNetwork} that one thread
   * polls then do the same in every run.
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
