package org.cuttle.internal.settings;

import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Locale;
import org.cuttle.Address;
import org.jspecify.annotations.Nullable;

/**
 * Converts between an {@link Address} and the JDK's addresses, and compares addresses. It has no
 * state, so any thread may call it.
 */
public final class Addresses {
  private Addresses() {}

  public static Address of(String scheme, InetSocketAddress socket) {
    return new Address(scheme, socket.getAddress().getHostAddress(), socket.getPort());
  }

  /** Returns the host as an IP address, or null if it is a name. */
  public static @Nullable InetAddress literal(Address address) {
    try {
      return InetAddress.ofLiteral(address.host());
    } catch (IllegalArgumentException isAName) {
      return null;
    }
  }

  /**
   * Returns whether an address means something else on another host, as a loopback, a wildcard and
   * a link-local one do.
   */
  public static boolean isOfOneHost(InetAddress address) {
    return address.isLoopbackAddress()
        || address.isAnyLocalAddress()
        || address.isLinkLocalAddress();
  }

  /** Returns whether an address means the same at both ends of a link to {@code remote}. */
  public static boolean meansTheSameAt(InetAddress remote, InetAddress address) {
    return !isOfOneHost(address) || (address.isLoopbackAddress() && remote.isLoopbackAddress());
  }

  /** Returns a map key that is the same for every spelling of one literal host and port. */
  public static String key(Address address) {
    InetAddress ip = literal(address);
    String host = ip == null ? address.host().toLowerCase(Locale.ROOT) : ip.getHostAddress();
    return host + " " + address.port();
  }
}
