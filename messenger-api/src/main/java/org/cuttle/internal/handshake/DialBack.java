package org.cuttle.internal.handshake;

import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketException;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.List;
import org.cuttle.Address;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.link.FramedLink;
import org.cuttle.internal.runtime.Listeners;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.Transports;
import org.cuttle.internal.settings.Addresses;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.tls.TlsConfig;
import org.jspecify.annotations.Nullable;

/**
 * Decides which address this end gives a peer for dialling back, and whether this end will dial an
 * address that a peer has given. Such an address is only a way to reach the peer and proves
 * nothing, since it is the handshake that shows who has answered. Any thread may call it.
 */
final class DialBack {
  /** A port is needed to ask for a route, and which one does not matter. */
  private static final int ANY_PORT = 9;

  private final MessengerContext messenger;
  private final Listeners listeners;

  DialBack(MessengerContext messenger, Listeners listeners) {
    this.messenger = messenger;
    this.listeners = listeners;
  }

  /** Returns where the peer at {@code remote} can dial this end, or nothing if it cannot. */
  String ownAddressFor(InetAddress remote) {
    Address address = listeners.advertised();
    InetAddress host = listeners.advertisedHost();
    if (address == null || host == null) {
      return address == null ? "" : address.toString();
    }
    if (host.isAnyLocalAddress()) {
      InetAddress source = messenger.settings().sourceAddress;
      host = source != null ? source : sourceToward(remote);
      address = Addresses.of(address.scheme(), new InetSocketAddress(host, address.port()));
    }
    return Addresses.meansTheSameAt(remote, host) ? address.toString() : "";
  }

  /** Returns the address in a peer's greeting, unless this end cannot or may not dial that. */
  @Nullable Address addressOf(Greeting peer, FramedLink link) {
    Address address;
    try {
      address = Address.parse(peer.address());
      messenger.transports().schemesFor(address);
    } catch (IllegalArgumentException cannotBeDialled) {
      return null;
    }
    InetAddress host = Addresses.literal(address);
    if (address.scheme().equals(Transports.SELF)
        || (host != null && !Addresses.meansTheSameAt(link.remoteAddress().getAddress(), host))
        || isBound(address, host)) {
      return null;
    }
    TlsConfig tls = messenger.settings().tls;
    X509Certificate certificate = link.peerCertificate();
    if (tls != null
        && certificate != null
        && !tls.allowsAddress(certificate, address.host(), host)) {
      messenger
          .warnings()
          .warn(
              Warning.ADDRESS_NOT_CERTIFIED,
              "The certificate of '%s' does not name %s, so it is not dialled back there. Have it advertise a name that its certificate has."
                  .formatted(peer.name(), address.host()));
      return null;
    }
    return address;
  }

  /** Returns a peer's other devices on one transport. No name is looked up for those. */
  static List<InetSocketAddress> devicesOf(Greeting peer, String scheme, InetAddress remote) {
    List<InetSocketAddress> devices = new ArrayList<>();
    for (String text : peer.devices()) {
      try {
        Address address = Address.parse(text);
        InetAddress host = Addresses.literal(address);
        if (host != null
            && address.scheme().equals(scheme)
            && Addresses.meansTheSameAt(remote, host)) {
          devices.add(new InetSocketAddress(host, address.port()));
        }
      } catch (IllegalArgumentException malformed) {
        // The peer is reached without it.
      }
    }
    return devices;
  }

  /**
   * Returns whether the application has dialled this end on purpose, and not through a balancer.
   */
  boolean isOwn(Address address, List<InetAddress> resolved) {
    Address advertised = listeners.advertised();
    return (advertised != null && Addresses.key(advertised).equals(Addresses.key(address)))
        || isBound(address, null)
        || resolved.stream()
            .anyMatch(
                host ->
                    isBound(Addresses.of("", new InetSocketAddress(host, address.port())), host));
  }

  /** A peer can give this end's own address, since containers on two hosts often have the same. */
  private boolean isBound(Address address, @Nullable InetAddress host) {
    for (int i = 0; i < listeners.addresses().size(); i++) {
      Address bound = listeners.addresses().get(i);
      InetAddress boundHost = listeners.hosts().get(i);
      boolean sameHost =
          host == null
              ? bound.host().equalsIgnoreCase(address.host())
              : boundHost.equals(host) || (boundHost.isAnyLocalAddress() && isOfThisHost(host));
      if (sameHost && bound.port() == address.port()) {
        return true;
      }
    }
    return false;
  }

  private static boolean isOfThisHost(InetAddress host) {
    return host.isLoopbackAddress() || sourceToward(host).equals(host);
  }

  /**
   * Asks the kernel which of this host's addresses it would send from, and sends nothing. Returns a
   * wildcard if there is no route.
   */
  private static InetAddress sourceToward(InetAddress remote) {
    try (DatagramSocket socket = new DatagramSocket()) {
      socket.connect(new InetSocketAddress(remote, ANY_PORT));
      return socket.getLocalAddress();
    } catch (SocketException | UnsupportedOperationException noRoute) {
      return new InetSocketAddress(0).getAddress();
    }
  }
}
