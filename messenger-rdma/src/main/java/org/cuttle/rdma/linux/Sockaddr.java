package org.cuttle.rdma.linux;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.ByteOrder;
import org.cuttle.rdma.verbs.Abi;

/** Converts between Java's socket addresses and {@code struct sockaddr}. */
final class Sockaddr {
  private static final ValueLayout.OfShort PORT = JAVA_SHORT.withOrder(ByteOrder.BIG_ENDIAN);

  private Sockaddr() {}

  static long encode(Arena arena, InetSocketAddress address) {
    MemorySegment out = arena.allocate(Abi.SOCKADDR_IN6_BYTES, 8);
    MemorySegment host = MemorySegment.ofArray(address.getAddress().getAddress());
    if (address.getAddress() instanceof Inet6Address v6) {
      out.set(JAVA_SHORT, Abi.SOCKADDR_IN_FAMILY, (short) Abi.AF_INET6);
      out.set(PORT, Abi.SOCKADDR_IN6_PORT, (short) address.getPort());
      out.set(JAVA_INT, Abi.SOCKADDR_IN6_SCOPE, v6.isLinkLocalAddress() ? v6.getScopeId() : 0);
      out.asSlice(Abi.SOCKADDR_IN6_ADDRESS).copyFrom(host);
    } else {
      out.set(JAVA_SHORT, Abi.SOCKADDR_IN_FAMILY, (short) Abi.AF_INET);
      out.set(PORT, Abi.SOCKADDR_IN_PORT, (short) address.getPort());
      out.asSlice(Abi.SOCKADDR_IN_ADDRESS).copyFrom(host);
    }
    return out.address();
  }

  static InetSocketAddress decode(long pointer) {
    MemorySegment in = Libraries.bytesAt(pointer, Abi.SOCKADDR_IN6_BYTES);
    try {
      if (in.get(JAVA_SHORT, Abi.SOCKADDR_IN_FAMILY) != Abi.AF_INET6) {
        byte[] host = in.asSlice(Abi.SOCKADDR_IN_ADDRESS, 4).toArray(JAVA_BYTE);
        int port = Short.toUnsignedInt(in.get(PORT, Abi.SOCKADDR_IN_PORT));
        return new InetSocketAddress(InetAddress.getByAddress(host), port);
      }
      byte[] host = in.asSlice(Abi.SOCKADDR_IN6_ADDRESS, 16).toArray(JAVA_BYTE);
      int scope = in.get(JAVA_INT, Abi.SOCKADDR_IN6_SCOPE);
      return new InetSocketAddress(
          scope == 0
              ? InetAddress.getByAddress(host)
              : Inet6Address.getByAddress(null, host, scope),
          Short.toUnsignedInt(in.get(PORT, Abi.SOCKADDR_IN6_PORT)));
    } catch (UnknownHostException impossibleLength) {
      throw new AssertionError(impossibleLength);
    }
  }
}
