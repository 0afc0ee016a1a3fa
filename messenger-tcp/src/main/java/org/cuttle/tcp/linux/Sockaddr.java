package org.cuttle.tcp.linux;

import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One reusable {@code sockaddr_in} or {@code sockaddr_in6}, and its length. */
final class Sockaddr {
  private static final int PORT = 2;
  private static final int IN_ADDRESS = 4;
  private static final int IN6_ADDRESS = 8;
  private static final int IN6_SCOPE = 24;

  private final Struct struct = Struct.allocate(Abi.SIZEOF_SOCKADDR_IN6 + Integer.BYTES);
  private @Nullable InetSocketAddress encoded;
  private int length;

  long address() {
    return struct.address();
  }

  /** Returns the address of its length, which it sets for a call that is to fill it. */
  long lengthAddress() {
    encoded = null;
    struct.bytes().putInt(Abi.SIZEOF_SOCKADDR_IN6, Abi.SIZEOF_SOCKADDR_IN6);
    return address() + Abi.SIZEOF_SOCKADDR_IN6;
  }

  /** Holds an address, and returns its length. The same one twice in a row makes no garbage. */
  @SuppressWarnings("ReferenceEquality")
  int encode(InetSocketAddress socket) throws SocketException {
    if (socket != encoded) {
      encoded = null;
      ByteBuffer out = struct.bytes().put(0, new byte[Abi.SIZEOF_SOCKADDR_IN6]);
      out.put(PORT, (byte) (socket.getPort() >> 8)).put(PORT + 1, (byte) socket.getPort());
      if (socket.getAddress() instanceof Inet6Address v6) {
        out.putShort(0, (short) Abi.AF_INET6)
            .put(IN6_ADDRESS, v6.getAddress())
            .putInt(IN6_SCOPE, scopeOf(v6));
        length = Abi.SIZEOF_SOCKADDR_IN6;
      } else {
        out.putShort(0, (short) Abi.AF_INET).put(IN_ADDRESS, socket.getAddress().getAddress());
        length = Abi.SIZEOF_SOCKADDR_IN;
      }
      encoded = socket;
    }
    return length;
  }

  /** An IPv4 peer of a socket that takes both versions comes out as an IPv4 address. */
  InetSocketAddress decode() {
    ByteBuffer in = struct.bytes();
    boolean v6 = in.getShort(0) == Abi.AF_INET6;
    byte[] host = new byte[v6 ? 16 : 4];
    in.get(v6 ? IN6_ADDRESS : IN_ADDRESS, host);
    int scope = v6 ? in.getInt(IN6_SCOPE) : 0;
    try {
      return new InetSocketAddress(
          scope == 0
              ? InetAddress.getByAddress(host)
              : Inet6Address.getByAddress(null, host, scope),
          (in.get(PORT) & 0xFF) << 8 | (in.get(PORT + 1) & 0xFF));
    } catch (UnknownHostException impossibleLength) {
      throw new AssertionError(impossibleLength);
    }
  }

  /**
   * The kernel refuses a link-local address that has no scope. If the address is one of this
   * host's, it gets the scope of its interface, as it does in the JDK's sockets.
   */
  private static int scopeOf(Inet6Address address) throws SocketException {
    if (address.getScopeId() != 0 || !address.isLinkLocalAddress()) {
      return address.getScopeId();
    }
    List<NetworkInterface> holders =
        NetworkInterface.networkInterfaces()
            .filter(each -> each.inetAddresses().anyMatch(address::equals))
            .toList();
    if (holders.size() > 1) {
      throw new SocketException(
          "several interfaces have that address. Name one after it, as in %"
              + holders.getFirst().getName());
    }
    return holders.isEmpty() ? 0 : holders.getFirst().getIndex();
  }
}
