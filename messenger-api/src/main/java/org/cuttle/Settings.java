package org.cuttle;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.net.InetAddress;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import org.cuttle.budget.Budget;
import org.cuttle.budget.MemoryLimit;
import org.cuttle.buffer.Allocator;
import org.cuttle.config.Values;
import org.cuttle.frame.Header;
import org.cuttle.frame.Sizes;
import org.cuttle.memory.HugePages;
import org.cuttle.text.Text;
import org.cuttle.transport.TransportProvider;
import org.jspecify.annotations.Nullable;

/** A messenger's settings. The builder fills one in, and a messenger reads its own copy. */
final class Settings implements Cloneable {
  static final int MAX_MESSAGE_BYTES = 1 << 30;

  /** What each worker keeps of the receive Cluster, to read sockets into. */
  static final int READ_BUFFER_BYTES = 256 * 1024;

  /** About 36 years, so that sums of a few times cannot overflow. */
  private static final Duration FOREVER = Duration.ofNanos(1L << 60);

  private static final int MIB = 1 << 20;

  record Limit(long bytes, int messages) {
    static final Limit NONE = new Limit(Long.MAX_VALUE, Integer.MAX_VALUE);
  }

  /** By key, the file and line that a setting came from. */
  Map<String, String> places = Map.of();

  String name;
  String type = "client";
  String cluster = "default";
  long applicationVersion;
  List<Address> binds = List.of();
  @Nullable Address advertised;
  Dispatcher dispatcher = (_, message) -> refuse(message);
  @Nullable Executor executor;

  /** Stands in when that executor fails. */
  Executor spareExecutor = Thread::startVirtualThread;

  Consumer<Throwable> errorHandler = _ -> {};

  /** Wraps each source of blocks, so that tests can make allocations fail. */
  UnaryOperator<Allocator> allocators = UnaryOperator.identity();

  List<TransportProvider> transports = List.of();
  Resolver resolver = Resolver.SYSTEM;
  @Nullable InetAddress sourceAddress;
  int trafficClass;
  @Nullable Tls tls;
  Map<String, String> tlsFiles = Map.of();
  @Nullable Gate gate;
  boolean jmx;
  boolean leakDetection;
  @Nullable Placement placement;
  @Nullable String memoryNear;
  List<Integer> cpus = List.of();

  @Nullable Policy defaultPolicy;
  Map<String, Policy> policies = Map.of();
  @Nullable Limit throttle;
  Map<String, Limit> throttles = Map.of();

  int workers = 1;
  int chunkSize = 16 * 1024;

  // Each of these four is 0 until it is set, or until freeze gives it its default.
  int receiveBytes;
  int sendBytes;
  long memoryBytes;
  int maxMessageBytes;

  long bulkBytes = Budget.MAX_BYTES;
  HugePages hugePages = HugePages.OFF;

  int maxFrontBytes = Header.MAX_FRONT_BYTES;
  int maxConnections = 32 * 1024;

  /** A stranger can make each TLS handshake hold some 64 KiB of heap. */
  int maxHandshakes = Math.clamp(Runtime.getRuntime().maxMemory() / (256 * 1024), 64, 1024);

  int maxWaitingSessions = 16 * 1024;
  long partialBytes = 512L << 20;
  int maxPendingRequests = 64 * 1024;
  long spinNanos = 250_000;
  long handshakeNanos = nanos(Duration.ofSeconds(10));
  long silenceNanos = nanos(Duration.ofSeconds(10));
  long sessionNanos = nanos(Duration.ofMinutes(5));
  long closeNanos = nanos(Duration.ofSeconds(5));

  Settings(String name) {
    this.name = checkText("The name", name);
  }

  Sizes sizes() {
    return new Sizes(maxFrontBytes, maxMessageBytes);
  }

  Policy acceptPolicy(String peerType) {
    return policies.getOrDefault(
        peerType, defaultPolicy == null ? Policy.statefulServer() : defaultPolicy);
  }

  Policy dialPolicy(@Nullable String peerType) {
    Policy policy = peerType == null ? null : policies.get(peerType);
    if (policy != null) {
      return policy;
    }
    boolean defaultDials = defaultPolicy != null && defaultPolicy.role != Policy.Role.SERVER;
    return defaultDials ? requireNonNull(defaultPolicy) : Policy.losslessClient();
  }

  /**
   * Returns a copy that will not change, with every size filled in and checked against the others.
   */
  Settings freeze() {
    Settings frozen = copy();
    frozen.fillInSizes();
    frozen.check();
    return frozen;
  }

  /**
   * The two Clusters stay as small as they can, to register within the usual 8 MiB of lockable
   * memory.
   */
  private void fillInSizes() {
    if (receiveBytes == 0) {
      receiveBytes =
          Math.clamp(Math.ceilDiv(leastReceiveBytes(), MIB) * MIB, 4 * MIB, Integer.MAX_VALUE);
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
              Machine.memoryBytes() / 4,
              4 * Math.min(Runtime.getRuntime().maxMemory(), Budget.MAX_BYTES / 4));
      memoryBytes =
          Math.max(
              fitting / MIB * MIB,
              (long) MemoryLimit.LEAST_MESSAGES * Math.max(maxMessageBytes, 64 * MIB));
    }
  }

  private long leastReceiveBytes() {
    return (long) workers * (READ_BUFFER_BYTES + 8L * chunkSize);
  }

  private void check() {
    if (memoryBytes < (long) MemoryLimit.LEAST_MESSAGES * maxMessageBytes) {
      throw new IllegalArgumentException(
          "%s is too little: %s needs at least %s"
              .formatted(
                  cite("memoryLimit"),
                  cite("maxMessageSize"),
                  Values.showSize((long) MemoryLimit.LEAST_MESSAGES * maxMessageBytes)));
    }
    long leastReceive = leastReceiveBytes();
    if (receiveBytes < leastReceive) {
      throw new IllegalArgumentException(
          "%s is too little: %s and %s need at least %s"
              .formatted(
                  cite("receiveMemory"),
                  cite("workers"),
                  cite("chunkSize"),
                  Values.showSize(leastReceive)));
    }
    if (sendBytes < 4L * chunkSize) {
      throw new IllegalArgumentException(
          "%s is too little: %s needs at least %s"
              .formatted(cite("sendMemory"), cite("chunkSize"), Values.showSize(4L * chunkSize)));
    }
    if (advertised != null && advertised.port() == 0 && binds.isEmpty()) {
      throw new IllegalArgumentException(
          "%s stands for the bound port, but %s".formatted(cite("advertise"), cite("bind")));
    }
    if (binds.stream().filter(each -> each.port() != 0).distinct().count()
        < binds.stream().filter(each -> each.port() != 0).count()) {
      throw new IllegalArgumentException(cite("bind") + " has an address twice");
    }
    Set<String> schemes = Transports.find(transports).keySet();
    for (Address bind : binds) {
      if (!bind.scheme().isEmpty() && !schemes.contains(bind.scheme())) {
        throw new IllegalArgumentException(
            "No transport serves "
                + bind
                + ", in "
                + cite("bind")
                + ". Each comes in a jar, such as messenger-tcp.");
      }
    }
  }

  Settings copy() {
    try {
      return (Settings) clone();
    } catch (CloneNotSupportedException e) {
      throw new AssertionError(e);
    }
  }

  long clusterBytes() {
    return (long) receiveBytes + sendBytes;
  }

  /** As the policy of an acceptor, a lossless client's is that of a stateful server. */
  Policy generalPolicy() {
    return defaultPolicy == null ? Policy.losslessClient() : defaultPolicy;
  }

  Limit throttleFor(@Nullable String peerType) {
    return Objects.requireNonNullElse(
        peerType == null ? throttle : throttles.get(peerType), Limit.NONE);
  }

  static <T> Map<String, T> with(Map<String, T> map, String key, T value) {
    Map<String, T> copy = new HashMap<>(map);
    copy.put(key, value);
    return Map.copyOf(copy);
  }

  static long nanos(Duration duration) {
    return duration.isNegative()
        ? 0
        : (duration.compareTo(FOREVER) < 0 ? duration : FOREVER).toNanos();
  }

  static int checkRange(String what, long value, long least, long most) {
    if (value < least || value > most) {
      throw new IllegalArgumentException(
          "%s must be between %d and %d, not %d".formatted(what, least, most, value));
    }
    return (int) value;
  }

  static String checkText(String what, String text) {
    if (text.isEmpty() || text.getBytes(UTF_8).length > Text.MAX_BYTES) {
      throw new IllegalArgumentException(
          what + " must not be empty, or over " + Text.MAX_BYTES + " bytes of UTF-8");
    }
    return text;
  }

  private String cite(String key) {
    String place = places.getOrDefault(key, "");
    return key
        + " = "
        + Setting.showAll(this).get(key)
        + (place.isEmpty() ? "" : " (" + place + ")");
  }

  private static void refuse(Message message) {
    throw new IllegalStateException(
        "A message of type " + message.type() + " came to a messenger that has no dispatcher");
  }
}
