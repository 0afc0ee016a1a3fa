package org.cuttle.internal.runtime;

import static java.lang.System.Logger.Level.INFO;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.lang.System.Logger;
import java.lang.foreign.Arena;
import java.net.InetAddress;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.cuttle.Address;
import org.cuttle.Messenger;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.telemetry.RateLimitedLogger;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.telemetry.Warnings;
import org.cuttle.internal.text.Text;
import org.cuttle.memory.MemoryManager;
import org.cuttle.memory.log.Loggers;
import org.cuttle.transport.BulkRegion;
import org.cuttle.transport.Transport;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.TransportProvider;
import org.cuttle.transport.memory.InMemoryNetwork;
import org.jspecify.annotations.Nullable;

/**
 * The transports that a messenger may use, each opened when it is first needed. Any thread may call
 * it.
 */
public final class Transports {
  /** The in-process transport behind {@link Messenger#self}. */
  public static final String SELF = "self";

  private static final Logger LOG = Loggers.get(Messenger.class.getName());

  private final Map<String, TransportProvider> providers;
  private final List<String> ranked;
  private final MemoryManager memory;
  private final TransportContext context;
  private final Map<String, Opened> opened = new ConcurrentHashMap<>();
  private final Set<String> reported = ConcurrentHashMap.newKeySet();

  private final SlowRoutes slowRoutes = new SlowRoutes();

  private record Opened(@Nullable Transport transport, @Nullable IOException failure) {}

  public Transports(Settings settings, MemoryManager memory) {
    this.ranked = settings.rankedProviders().stream().map(TransportProvider::scheme).toList();
    this.providers = new LinkedHashMap<>(settings.providers);
    providers.putIfAbsent(SELF, new InMemoryNetwork(SELF));
    this.memory = memory;
    this.context = contextOf(settings);
  }

  public TransportContext contextOf(Settings settings) {
    return new TransportContext(
        memory,
        settings.workers,
        settings.sourceAddress,
        settings.trafficClass,
        Duration.ofNanos(settings.handshakeNanos),
        settings.maxHandshakes);
  }

  public SlowRoutes slowRoutes() {
    return slowRoutes;
  }

  /** Returns the schemes that may serve an address, best first. */
  public List<String> schemesFor(Address address) {
    if (providers.containsKey(address.scheme())) {
      return List.of(address.scheme());
    }

    if (!address.scheme().isEmpty() || ranked.isEmpty()) {
      throw new IllegalArgumentException(
          "No transport serves %s. Those found are %s; each comes in a jar, such as messenger-tcp."
              .formatted(address, ranked));
    }
    return ranked;
  }

  /**
   * As {@link #schemesFor(Address)}, less those that cannot reach its host. The last always stays,
   * so that its failure is reported.
   */
  public List<String> schemesFor(Address address, InetAddress host) {
    List<String> all = schemesFor(address);
    return all.stream()
        .filter(
            scheme ->
                scheme.equals(all.getLast())
                    || requireNonNull(providers.get(scheme)).mayReach(host))
        .toList();
  }

  /**
   * Returns the scheme of the transport that serves a group. Members on two transports cannot hear
   * each other, so it must be named.
   */
  public String servingGroup(Address group) {
    for (TransportProvider provider : providers.values()) {
      if (provider.groupScheme().equals(group.scheme())) {
        return provider.scheme();
      }
    }
    throw new IllegalArgumentException(
        "No transport serves the group %s. Write udp:// or rdma://, and add that transport's jar."
            .formatted(group));
  }

  /** Opens a transport unless that has been tried, and returns whether this machine has it. */
  public boolean mayWork(String scheme) {
    return opened.computeIfAbsent(scheme, this::tryToOpen).transport() != null;
  }

  public Transport open(String scheme) throws IOException {
    Opened result = opened.computeIfAbsent(scheme, this::tryToOpen);
    if (result.transport() == null) {
      throw requireNonNull(result.failure());
    }
    return result.transport();
  }

  /** Returns memory that every transport can reach as directly as it is able to. It may be slow. */
  public BulkRegion allocate(long bytes, Warnings warnings) {
    for (TransportProvider provider : providers.values()) {
      try {
        BulkRegion special = provider.allocate(bytes);
        if (special != null) {
          return special;
        }
      } catch (IOException e) {
        warnings.warn(
            Warning.NOT_MAPPABLE,
            "Peers on %s cannot map these %d bytes, so their gets are slower: %s"
                .formatted(provider.scheme(), bytes, Text.describe(e)));
      }
    }
    Arena arena = Arena.ofShared();
    return BulkRegion.owning(arena.allocate(bytes, Allocator.PAGE_BYTES), arena);
  }

  /** Says, once for each transport, why bare addresses are doing without it. */
  public void reportFallback(String scheme, IOException cause) {
    if (reported.add(scheme)) {
      String line = "A bare address is doing without " + scheme + ": " + Text.describe(cause);
      RateLimitedLogger.safely(LOG, INFO, line, null);
    }
  }

  private Opened tryToOpen(String scheme) {
    try {
      return new Opened(requireNonNull(providers.get(scheme)).open(context), null);
    } catch (IOException e) {
      return new Opened(null, e);
    }
  }
}
