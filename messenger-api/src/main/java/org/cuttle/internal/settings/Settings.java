package org.cuttle.internal.settings;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.Executor;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.agrona.concurrent.IdleStrategy;
import org.cuttle.Address;
import org.cuttle.Authenticator;
import org.cuttle.ClientCertificates;
import org.cuttle.Dispatcher;
import org.cuttle.Gate;
import org.cuttle.Message;
import org.cuttle.Placement;
import org.cuttle.internal.budget.MemoryLimit;
import org.cuttle.internal.budget.ThrottleTable;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.Sizes;
import org.cuttle.internal.settings.ConnectionPolicy.Preset;
import org.cuttle.internal.text.Text;
import org.cuttle.internal.tls.TlsConfig;
import org.cuttle.memory.HugePages;
import org.cuttle.transport.TransportProvider;
import org.jspecify.annotations.Nullable;

/**
 * A messenger's settings. A builder fills in one such object, on one thread. An engine gets a copy
 * from {@link #freeze}, which nothing changes afterwards, so any thread may read that copy. An
 * engine is reconfigured by giving it another such copy.
 */
public final class Settings implements Cloneable {
  public static final String DEFAULT_TYPE = "client";
  public static final int MAX_MESSAGE_BYTES = 1 << 30;
  public static final long MAX_MEMORY_BYTES = (1L << 39) - 1;

  /** What each worker keeps of the receive Cluster, to read sockets into. */
  public static final int READ_BUFFER_BYTES = 256 * 1024;

  /** About 36 years, so that sums of a few times cannot overflow. */
  private static final Duration FOREVER = Duration.ofNanos(1L << 60);

  private static final int MIB = 1 << 20;

  public static final Executor VIRTUAL_THREADS = Thread::startVirtualThread;

  public record Limit(long bytes, int messages) {
    public static final Limit NONE = new Limit(Long.MAX_VALUE, Integer.MAX_VALUE);

    public Limit {
      checkRange("A throttle's bytes", bytes, 1, Long.MAX_VALUE);
      checkRange("A throttle's messages", messages, 1, Integer.MAX_VALUE);
    }
  }

  /** By key, the file and line that a setting came from. */
  Map<String, String> places = Map.of();

  public String name;
  public String type = DEFAULT_TYPE;
  public String cluster = "default";
  public long applicationVersion;
  public List<Address> binds = List.of();
  public @Nullable Address advertised;
  public Dispatcher dispatcher = (_, message) -> refuse(message);
  public @Nullable Executor executor;

  /**
   * How many requests of one connection and priority may be in their handlers at once, or 0 if
   * callbacks never overlap.
   */
  public int concurrentRequests;

  /**
   * Runs in place of a blocking wait on a call's stream. It is set only where one thread runs
   * everything, as with {@code TestPeer}, because no other thread could then end the wait.
   */
  public @Nullable Runnable inPlaceOfWaiting;

  /** Runs the callbacks that {@link #executor} refuses. */
  public Executor spareExecutor = Thread::startVirtualThread;

  public Consumer<Throwable> errorHandler = _ -> {};

  /** Wraps each source of blocks, so that tests can make allocations fail. */
  public UnaryOperator<Allocator> allocators = UnaryOperator.identity();

  public List<TransportProvider> transports = List.of();

  /** The only schemes that bare addresses may use. If it is empty they use all. */
  public List<String> bareSchemes = List.of();

  /** By scheme: those that were given, and those on the class path. Set by {@link #freeze}. */
  public Map<String, TransportProvider> providers = Map.of();

  public Resolver resolver = Resolver.SYSTEM;

  /**
   * Runs what may block in a handshake: look-ups, suppliers and the authenticator. A simulation
   * runs those in place.
   */
  public Executor blockingExecutor = Thread::startVirtualThread;

  public @Nullable InetAddress sourceAddress;
  public int trafficClass;
  public @Nullable TlsConfig tls;
  public Map<String, String> tlsFiles = Map.of();
  public ClientCertificates clientCertificates = ClientCertificates.REQUIRED;
  public @Nullable Secrets secrets;
  public @Nullable Callable<byte[]> token;
  public @Nullable Authenticator authenticator;

  /** By key, the files that the three fields above read, where they read one. */
  public Map<String, Path> credentialFiles = Map.of();

  public @Nullable Gate gate;

  /** Whether the messenger had other settings before these. */
  public boolean isReconfigured;

  /**
   * Whether a peer's type must be vouched for. {@link #freeze} decides it for good, so that a new
   * limit never locks a peer out.
   */
  public boolean typesMatter;

  /**
   * False for the doctor's test of a port. It closes each link unanswered, since a refusal would
   * end a real peer's session.
   */
  public boolean servesPeers = true;

  public boolean daemon;
  public boolean jmx;
  public boolean leakDetection;
  public @Nullable Placement placement;
  public @Nullable String memoryNear;
  public List<Integer> cpus = List.of();

  /**
   * The general preset. An acceptor treats the preset of a lossless client as that of a stateful
   * server.
   */
  private Preset preset = Preset.LOSSLESS_CLIENT;

  private Limits limits = Limits.DEFAULTS;

  // By type of peer, only what has been set for that type.
  private Map<String, Preset> typePresets = Map.of();
  private Map<String, Limits> typeLimits = Map.of();

  public @Nullable Limit throttle;
  public Map<String, Limit> throttles = Map.of();

  /**
   * Whether a handler on an executor may block until its reply has room. The simulation clears it,
   * since its handlers run on the same thread as the workers.
   */
  public boolean repliesMayWait = true;

  /**
   * Runs the task that frees a concurrent handler's place when the handler returns. A simulation
   * holds the task back, to model a handler that blocks.
   */
  public Consumer<Runnable> placeRelease = Runnable::run;

  /**
   * The rules of flow control that are to be broken, so that tests can show that they would notice.
   */
  public Set<Integer> rulesOff = Set.of();

  /**
   * Set by the simulations. It is asked wherever the fast path could be taken, and true sends the
   * message down the general path. While it is set, assertions repeat the checks that were skipped.
   */
  public @Nullable BooleanSupplier forcesGeneralPath;

  /** Runs the garbage collector. */
  public Runnable collector = System::gc;

  public int workers = 1;
  public int chunkSize = 16 * 1024;
  public int oneSidedBytes = Allocator.DEFAULT_BULK_BYTES;

  // Each of these four is 0 until it is set, or until freeze gives it its default.
  public int receiveBytes;
  public int sendBytes;
  public long memoryBytes;
  public int maxMessageBytes;

  public HugePages hugePages = HugePages.OFF;

  public int maxFrontBytes = Header.MAX_FRONT_BYTES;
  public int maxConnections = 32 * 1024;

  /** A stranger can make each TLS handshake hold some 64 KiB of heap. */
  public int maxHandshakes = Math.clamp(Runtime.getRuntime().maxMemory() / (256 * 1024), 64, 1024);

  public int maxWaitingSessions = 16 * 1024;

  public int maxPendingRequests = 64 * 1024;
  public long spinNanos = 250_000;
  public @Nullable Supplier<? extends IdleStrategy> idleStrategies;

  /** Whether the delays before redials are the same in every run. */
  public boolean repeatable;

  public long handshakeNanos = nanos(Duration.ofSeconds(10));
  public long silenceNanos = nanos(Duration.ofSeconds(10));
  public long sessionNanos = nanos(Duration.ofMinutes(5));
  public long closeNanos = nanos(Duration.ofSeconds(5));

  public Settings(String name) {
    this.name = checkText("The name", name);
  }

  /** Returns the types of peer that have a policy or a throttle of their own. */
  public Set<String> configuredTypes() {
    return Stream.of(typePresets, typeLimits, throttles)
        .flatMap(each -> each.keySet().stream())
        .collect(Collectors.toUnmodifiableSet());
  }

  public void applyTo(ThrottleTable table) {
    BiConsumer<@Nullable String, Limit> apply =
        (type, limit) -> {
          if (limit.equals(Limit.NONE)) {
            table.remove(type);
          } else {
            table.set(type, limit.bytes(), limit.messages());
          }
        };
    apply.accept(null, throttleFor(null));
    throttles.forEach(apply);
  }

  /** Reads one of the files that {@link CredentialFiles} names, now and for each handshake. */
  public void useFile(String key, Path file) throws IOException {
    switch (key) {
      case CredentialFiles.SECRET -> secrets = new Secrets(() -> CredentialFiles.secrets(file));
      case CredentialFiles.TOKEN -> {
        var _ = CredentialFiles.token(file);
        token = () -> CredentialFiles.token(file);
      }
      default -> authenticator = new AcceptedTokens(file);
    }
    credentialFiles = with(credentialFiles, key, file);
  }

  /** Says that code has taken the place of such a file. */
  public void forgetFile(String key) {
    Map<String, Path> rest = new HashMap<>(credentialFiles);
    rest.remove(key);
    credentialFiles = Map.copyOf(rest);
  }

  public Sizes sizes() {
    return new Sizes(maxFrontBytes, maxMessageBytes);
  }

  /** Returns the policy for a type of peer, or with null the general one. */
  public ConnectionPolicy policyFor(@Nullable String peerType) {
    return peerType == null
        ? new ConnectionPolicy(preset, limits)
        : new ConnectionPolicy(
            typePresets.getOrDefault(peerType, preset),
            typeLimits.getOrDefault(peerType, Limits.NONE).orElse(limits));
  }

  /** As {@link #policyFor}, except that a general server's preset does not apply to dialling. */
  public ConnectionPolicy dialPolicy(@Nullable String peerType) {
    ConnectionPolicy policy = policyFor(peerType);
    return policy.isServer() && (peerType == null || !typePresets.containsKey(peerType))
        ? new ConnectionPolicy(Preset.LOSSLESS_CLIENT, policy.limits())
        : policy;
  }

  /**
   * Returns whether two peers may have a single session between them, which either end dials. With
   * an authenticator they may not, since a peer would get in with no token whenever this end
   * happened to dial.
   */
  public boolean mergesSessions() {
    return authenticator == null;
  }

  public boolean hasPeerPolicy() {
    return policyFor(null).isPeer()
        || typePresets.keySet().stream().anyMatch(each -> policyFor(each).isPeer());
  }

  /** Sets a preset, and those limits that the policy sets. */
  public void setPolicy(@Nullable String peerType, ConnectionPolicy policy) {
    setPreset(peerType, policy.preset());
    setLimits(peerType, policy.limits());
  }

  void setPreset(@Nullable String peerType, Preset chosen) {
    if (peerType == null) {
      preset = chosen;
    } else {
      typePresets = with(typePresets, peerType, chosen);
    }
  }

  void setLimits(@Nullable String peerType, Limits chosen) {
    if (peerType == null) {
      limits = chosen.orElse(limits);
    } else {
      Limits earlier = typeLimits.getOrDefault(peerType, Limits.NONE);
      typeLimits = with(typeLimits, peerType, chosen.orElse(earlier));
    }
  }

  /** Returns the transports that serve bare addresses, best first. */
  public List<TransportProvider> rankedProviders() {
    return providers.values().stream()
        .filter(provider -> provider.rank() > 0)
        .filter(provider -> bareSchemes.isEmpty() || bareSchemes.contains(provider.scheme()))
        .sorted(Comparator.comparingInt(TransportProvider::rank).reversed())
        .toList();
  }

  /**
   * Returns a copy that will not change, with every size filled in and checked against the others.
   */
  public Settings freeze() {
    Settings frozen = copy();
    frozen.providers = new LinkedHashMap<>();
    transports.forEach(each -> frozen.providers.putIfAbsent(each.scheme(), each));
    Providers.find().forEach(each -> frozen.providers.putIfAbsent(each.scheme(), each));
    frozen.typesMatter = gate != null || !configuredTypes().isEmpty();
    frozen.fillInSizes();
    frozen.check();
    return frozen;
  }

  /**
   * The two wire Clusters are kept small, because RDMA registers them and a process can usually
   * lock only 8 MiB.
   */
  private void fillInSizes() {
    if (receiveBytes == 0) {
      // RDMA gets what the workers' read buffers leave of this Cluster. The default grows by one
      // read buffer for each further worker, so RDMA gets the same amount for any number of
      // workers.
      long usual = 4 * MIB + (workers - 1L) * READ_BUFFER_BYTES;
      receiveBytes = Math.clamp(Math.max(usual, leastReceiveBytes()), 0, Integer.MAX_VALUE);
    }
    if (sendBytes == 0) {
      sendBytes = Math.max(2 * MIB, workers * 128 * 1024);
    }
    if (maxMessageBytes == 0) {
      maxMessageBytes =
          memoryBytes == 0
              ? 64 * MIB
              : (int) Math.min(64 * MIB, memoryBytes / MemoryLimit.LEAST_MESSAGES);
    }
    if (memoryBytes == 0) {
      // What the application retains takes heap too, so a small heap means a smaller limit.
      long fitting =
          Math.min(
              hostMemoryBytes() / 4,
              4 * Math.min(Runtime.getRuntime().maxMemory(), MAX_MEMORY_BYTES / 4));
      memoryBytes =
          Math.max(
              fitting / MIB * MIB,
              (long) MemoryLimit.LEAST_MESSAGES * Math.max(maxMessageBytes, 64 * MIB));
    }
  }

  /**
   * Returns the container's or the machine's memory. A runtime without the jdk.management module
   * cannot tell, so there it returns the heap's size.
   */
  private static long hostMemoryBytes() {
    return ModuleLayer.boot().findModule("jdk.management").isPresent()
            && ManagementFactory.getOperatingSystemMXBean()
                instanceof com.sun.management.OperatingSystemMXBean system
        ? system.getTotalMemorySize()
        : Runtime.getRuntime().maxMemory();
  }

  public List<String> missingBareSchemes() {
    return bareSchemes.stream().filter(each -> !providers.containsKey(each)).toList();
  }

  private long leastReceiveBytes() {
    return (long) workers * (READ_BUFFER_BYTES + 8L * chunkSize);
  }

  void check() {
    if (concurrentRequests > 0 && executor == null) {
      throw new IllegalArgumentException(
          cite("concurrentHandlers") + " needs threads for them, but " + cite("dispatch"));
    }
    if (tls == null && (token != null || authenticator != null)) {
      throw new IllegalArgumentException(
          (token != null ? "A token" : "An authenticator")
              + " needs TLS, since a token is never sent without it");
    }
    if (tls == null && clientCertificates != ClientCertificates.REQUIRED) {
      throw new IllegalArgumentException(
          cite("tlsClientCertificates") + " needs TLS, which is not on");
    }
    if (tls != null && tls.onlyTrusts() && !binds.isEmpty()) {
      throw new IllegalArgumentException(
          "To listen with TLS, at " + cite("bind") + ", it also needs tlsCertificate and tlsKey");
    }
    checkAtLeast(
        "memoryLimit",
        memoryBytes,
        (long) MemoryLimit.LEAST_MESSAGES * maxMessageBytes,
        "maxMessageSize");
    checkAtLeast("receiveMemory", receiveBytes, leastReceiveBytes(), "workers", "chunkSize");
    checkAtLeast("sendMemory", sendBytes, 4L * chunkSize, "chunkSize");
    if (advertised != null && advertised.port() == 0 && binds.isEmpty()) {
      throw new IllegalArgumentException(
          "%s stands for the bound port, but %s".formatted(cite("advertise"), cite("bind")));
    }
    List<Address> fixed = binds.stream().filter(each -> each.port() != 0).toList();
    if (Set.copyOf(fixed).size() < fixed.size()) {
      throw new IllegalArgumentException(cite("bind") + " has an address twice");
    }
    if (jmx && ModuleLayer.boot().findModule("java.management").isEmpty()) {
      throw new IllegalArgumentException(
          cite("jmx") + " needs the module java.management, which this runtime lacks");
    }
    if (!bareSchemes.isEmpty() && rankedProviders().isEmpty()) {
      throw new IllegalArgumentException(
          cite("bareSchemes")
              + " names none of the transports that were found, "
              + providers.keySet());
    }
    for (Address bind : binds) {
      if (!bind.scheme().isEmpty() && !providers.containsKey(bind.scheme())) {
        throw new IllegalArgumentException(
            "No transport serves %s, in %s. Each comes in a jar, such as messenger-tcp."
                .formatted(bind, cite("bind")));
      }
    }
  }

  private void checkAtLeast(String key, long bytes, long least, String... causes) {
    if (bytes < least) {
      String who = Stream.of(causes).map(this::cite).collect(Collectors.joining(" and "));
      String verb = causes.length == 1 ? " needs" : " need";
      throw new IllegalArgumentException(
          cite(key) + " is too little: " + who + verb + " at least " + Values.showSize(least));
    }
  }

  public Settings copy() {
    try {
      return (Settings) clone();
    } catch (CloneNotSupportedException e) {
      throw new AssertionError(e);
    }
  }

  Limit throttleFor(@Nullable String peerType) {
    return requireNonNullElse(peerType == null ? throttle : throttles.get(peerType), Limit.NONE);
  }

  public static <T> Map<String, T> with(Map<String, T> map, String key, T value) {
    Map<String, T> copy = new HashMap<>(map);
    copy.put(key, value);
    return Map.copyOf(copy);
  }

  public static long nanos(Duration duration) {
    return duration.isNegative()
        ? 0
        : (duration.compareTo(FOREVER) < 0 ? duration : FOREVER).toNanos();
  }

  /** Returns a time-out as the wire format has it. */
  public static int millis(long nanos) {
    return Math.clamp(nanos / 1_000_000, 1, Integer.MAX_VALUE);
  }

  public static int checkRange(String what, long value, long least, long most) {
    if (value < least || value > most) {
      throw new IllegalArgumentException(
          "%s must be between %d and %d, not %d".formatted(what, least, most, value));
    }
    return (int) value;
  }

  public static String checkText(String what, String text) {
    if (text.isEmpty() || text.getBytes(UTF_8).length > Text.MAX_BYTES) {
      throw new IllegalArgumentException(
          what + " must not be empty, or over " + Text.MAX_BYTES + " bytes of UTF-8");
    }
    return text;
  }

  public static String checkDevice(String name) {
    if (!name.matches("\\w[\\w.:-]{0,63}")) {
      throw new IllegalArgumentException("'" + Text.inert(name) + "' is not the name of a device");
    }
    return name;
  }

  private String cite(String key) {
    String place = places.getOrDefault(key, "");
    String line = key + " = " + Setting.showAll(this).get(key);
    return place.isEmpty() ? line : line + " (" + place + ")";
  }

  private static void refuse(Message message) {
    throw new IllegalStateException(
        "A message of type " + message.type() + " came to a messenger that has no dispatcher");
  }
}
