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
 * Where a messenger listens.
 *
 * @param advertised the address that peers are told to dial, or empty
 * @param schemes the transports that it listens on, with commas between
 * @param devices the addresses among which peers may choose, because they share a transport and a
 *     port
 */
public record Listeners(
    List<Address> addresses, String advertised, String schemes, List<Address> devices) {
  public static Listeners bind(Settings settings, Transports transports, Drivers drivers)
      throws IOException {
    List<Address> bound = new ArrayList<>();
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
      } catch (IOException e) {
        String text = "Cannot listen on " + address + ": " + e.getMessage();
        throw (IOException) new BindException(text).initCause(e);
      }
    }
    return new Listeners(
        List.copyOf(bound),
        advertised(settings.advertised, bound),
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

  private static String advertised(@Nullable Address override, List<Address> bound) {
    if (override == null) {
      return bound.isEmpty() ? "" : bound.getFirst().toString();
    }
    int port = override.port() == 0 ? bound.getFirst().port() : override.port();
    return new Address(override.scheme(), override.host(), port).toString();
  }
}
