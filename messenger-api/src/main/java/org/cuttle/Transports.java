package org.cuttle;

import static java.lang.System.Logger.Level.INFO;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.lang.System.Logger;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.ServiceLoader;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.cuttle.transport.Transport;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.TransportProvider;
import org.cuttle.transport.memory.InMemoryNetwork;
import org.cuttle.worker.QuietLog;
import org.jspecify.annotations.Nullable;

/** The transports that a messenger may use, each opened when it is first needed. Any thread. */
final class Transports {
  static final String SELF = "self";

  private static final Logger LOG = System.getLogger(Messenger.class.getName());

  private final Map<String, TransportProvider> providers;
  private final TransportContext context;
  private final Map<String, Opened> opened = new ConcurrentHashMap<>();
  private final Set<String> reported = ConcurrentHashMap.newKeySet();

  private record Opened(@Nullable Transport transport, @Nullable IOException failure) {}

  Transports(List<TransportProvider> given, TransportContext context) {
    this.context = context;
    this.providers = find(given);
    providers.putIfAbsent(SELF, new InMemoryNetwork(SELF));
  }

  /** Returns, by scheme, those given and those on the class path. */
  static Map<String, TransportProvider> find(List<TransportProvider> given) {
    Map<String, TransportProvider> found = new LinkedHashMap<>();
    given.forEach(provider -> found.putIfAbsent(provider.scheme(), provider));
    ServiceLoader.load(TransportProvider.class)
        .forEach(provider -> found.putIfAbsent(provider.scheme(), provider));
    return found;
  }

  /** Returns those that serve bare addresses. */
  static List<TransportProvider> bestFirst(Map<String, TransportProvider> providers) {
    return providers.values().stream()
        .filter(provider -> provider.rank() > 0)
        .sorted(Comparator.comparingInt(TransportProvider::rank).reversed())
        .toList();
  }

  /** Returns the schemes that may serve an address, best first. */
  List<String> schemesFor(Address address) {
    if (providers.containsKey(address.scheme())) {
      return List.of(address.scheme());
    }
    List<String> ranked = bestFirst(providers).stream().map(TransportProvider::scheme).toList();
    if (!address.scheme().isEmpty() || ranked.isEmpty()) {
      throw new IllegalArgumentException(
          "No transport serves %s. Those found are %s; each comes in a jar, such as messenger-tcp."
              .formatted(address, ranked));
    }
    return ranked;
  }

  /**
   * Returns the scheme of the transport that serves a group. Members on two transports cannot hear
   * each other, so it must be named.
   */
  String servingGroup(Address group) {
    return providers.values().stream()
        .filter(provider -> provider.groupScheme().equals(group.scheme()))
        .map(TransportProvider::scheme)
        .findFirst()
        .orElseThrow(
            () ->
                new IllegalArgumentException(
                    "No transport serves the group "
                        + group
                        + ". Write udp:// or rdma://, and add that transport's jar."));
  }

  /** Opens a transport unless that has been tried, and returns whether this machine has it. */
  boolean mayWork(String scheme) {
    return opened.computeIfAbsent(scheme, this::tryToOpen).transport() != null;
  }

  Transport open(String scheme) throws IOException {
    Opened result = opened.computeIfAbsent(scheme, this::tryToOpen);
    if (result.transport() == null) {
      throw requireNonNull(result.failure());
    }
    return result.transport();
  }

  /** Says, once for each transport, why bare addresses are doing without it. */
  void reportFallback(String scheme, IOException cause) {
    if (reported.add(scheme)) {
      QuietLog.safely(
          LOG,
          INFO,
          "A bare address is doing without " + scheme + ": " + Causes.describe(cause),
          null);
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
