package org.cuttle.internal.group;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.nio.channels.DatagramChannel;
import org.jspecify.annotations.Nullable;

/** The local address and network interface through which a group is reached. Immutable. */
record LocalPath(InetAddress source, int interfaceIndex, int mtu) {
  /** Asks the routing table, unless the source is given. No packet is sent. */
  static LocalPath to(InetSocketAddress group, @Nullable InetAddress given) throws IOException {
    InetAddress source = given != null ? given : routedSource(group);
    NetworkInterface device = NetworkInterface.getByInetAddress(source);
    if (device == null || !device.isUp()) {
      throw new IOException("no interface that is up has the address " + source.getHostAddress());
    }
    if (source.getClass() != group.getAddress().getClass()) {
      throw new IOException(
          "its IP version is not that of the source address " + source.getHostAddress());
    }
    return new LocalPath(source, device.getIndex(), device.getMTU());
  }

  private static InetAddress routedSource(InetSocketAddress group) throws IOException {
    try (DatagramChannel probe = DatagramChannel.open()) {
      return ((InetSocketAddress) probe.connect(group).getLocalAddress()).getAddress();
    } catch (SocketException e) {
      throw new IOException("no route leads to it. Add one, or set sourceAddress.", e);
    }
  }
}
