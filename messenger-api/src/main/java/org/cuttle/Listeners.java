package org.cuttle;

import java.io.IOException;
import java.net.BindException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** The addresses that a messenger listens on. Bound before its workers start, and then fixed. */
final class Listeners {
  private final List<Address> bound = new ArrayList<>();
  private final Set<String> schemes = new LinkedHashSet<>();
  private final Settings settings;
  private final Transports transports;

  Listeners(Settings settings, Transports transports) {
    this.settings = settings;
    this.transports = transports;
  }

  void bindAll(Station station) throws IOException {
    for (Address address : settings.binds) {
      try {
        bound.add(bind(station, address));
      } catch (IOException e) {
        IOException named =
            new BindException("Cannot listen on " + address + ": " + e.getMessage());
        named.initCause(e);
        throw named;
      }
    }
  }

  List<Address> addresses() {
    return List.copyOf(bound);
  }

  String advertised() {
    Address override = settings.advertised;
    if (override == null) {
      return bound.isEmpty() ? "" : bound.getFirst().toString();
    }
    int port = override.port() == 0 && !bound.isEmpty() ? bound.getFirst().port() : override.port();
    return new Address(override.scheme(), override.host(), port).toString();
  }

  String schemes() {
    return String.join(",", schemes);
  }

  /** The plainest transport must work and picks the port. The others join it if they can. */
  private Address bind(Station station, Address address) throws IOException {
    List<String> worstFirst = transports.schemesFor(address).reversed();
    InetAddress host = address.literal();
    if (host == null) {
      host = settings.resolver.resolve(address.host()).getFirst();
    }
    int port =
        station
            .listen(worstFirst.getFirst(), new InetSocketAddress(host, address.port()))
            .getPort();
    schemes.add(worstFirst.getFirst());
    for (String scheme : worstFirst.subList(1, worstFirst.size())) {
      try {
        station.listen(scheme, new InetSocketAddress(host, port));
        schemes.add(scheme);
      } catch (IOException e) {
        transports.reportFallback(scheme, e);
      }
    }
    return new Address(address.scheme(), address.host(), port);
  }
}
