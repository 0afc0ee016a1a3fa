package org.cuttle.internal.runtime;

import java.io.IOException;
import java.net.BindException;
import java.net.Inet4Address;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.cuttle.Address;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.settings.Addresses;
import org.cuttle.internal.settings.Settings;
import org.jspecify.annotations.Nullable;

/**
 * The addresses on which a messenger listens, and what it tells its peers about them. Immutable.
 *
 * @param hosts the IP address behind each of the addresses
 * @param advertised the address that peers are told to dial, if there is one
 * @param advertisedHost the IP address behind that, if this end knows it
 * @param schemes the transports that it listens on, with commas between
 * @param devices the addresses among which peers may choose, because they have the same transport
 *     and port
 */
public record Listeners(
    List<Address> addresses,
    List<InetAddress> hosts,
    @Nullable Address advertised,
    @Nullable InetAddress advertisedHost,
    String schemes,
    List<Address> devices) {
  public static Listeners bind(Settings settings, Transports transports, Drivers drivers)
      throws IOException {
    List<Address> bound = new ArrayList<>();
    List<InetAddress> hosts = new ArrayList<>();
    Set<String> schemes = new LinkedHashSet<>();
    Set<Address> devices = new LinkedHashSet<>();
    for (Address address : settings.binds) {
      try {
        InetAddress host = Addresses.literal(address);
        host = host != null ? host : settings.resolver.resolve(address.host()).getFirst();
        // The lowest-ranked transport must work, and picks the port. The others join if they can.
        List<String> worstFirst = transports.schemesFor(address).reversed();
        int port = drivers.listen(worstFirst.getFirst(), host, address.port());
        schemes.add(worstFirst.getFirst());
        devices.addAll(devicesAt(transports, worstFirst.getFirst(), host, port));
        for (String scheme : worstFirst.subList(1, worstFirst.size())) {
          try {
            drivers.listen(scheme, host, port);
            schemes.add(scheme);
            devices.addAll(devicesAt(transports, scheme, host, port));
          } catch (IOException e) {
            transports.reportFallback(scheme, e);
          }
        }
        bound.add(new Address(address.scheme(), address.host(), port));
        hosts.add(host);
      } catch (IOException e) {
        String text = "Cannot listen on " + address + ": " + e.getMessage();
        throw (IOException) new BindException(text).initCause(e);
      }
    }
    Address advertised = settings.advertised;
    InetAddress advertisedHost = advertised == null ? null : Addresses.literal(advertised);
    if (advertised != null && advertised.port() == 0) {
      advertised = new Address(advertised.scheme(), advertised.host(), bound.getFirst().port());
    } else if (advertised == null && !bound.isEmpty()) {
      advertisedHost =
          hosts.stream()
              .filter(host -> !host.isLoopbackAddress() && !host.isLinkLocalAddress())
              .findFirst()
              .orElse(hosts.getFirst());
      advertised = bound.get(hosts.indexOf(advertisedHost));
    }
    return new Listeners(
        List.copyOf(bound),
        List.copyOf(hosts),
        advertised,
        advertisedHost,
        String.join(",", schemes),
        devices.stream()
            .filter(
                one ->
                    devices.stream()
                            .filter(
                                other ->
                                    other.port() == one.port()
                                        && other.scheme().equals(one.scheme()))
                            .count()
                        > 1)
            .limit(Greeting.MAX_DEVICES)
            .toList());
  }

  private static List<Address> devicesAt(
      Transports transports, String scheme, InetAddress host, int port) throws IOException {
    return transports.open(scheme).deviceAddresses().stream()
        .filter(
            device ->
                host.isAnyLocalAddress()
                    ? host instanceof Inet6Address || device instanceof Inet4Address
                    : device.equals(host))
        .map(device -> Addresses.of(scheme, new InetSocketAddress(device, port)))
        .toList();
  }
}
