package org.cuttle.tcp;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.SocketAddress;
import java.net.StandardProtocolFamily;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.DatagramChannel;
import java.nio.channels.SelectionKey;
import java.util.ArrayList;
import java.util.List;
import org.cuttle.transport.Endpoint;
import org.jspecify.annotations.Nullable;

/**
 * A member of an IP multicast group. It has one socket on the group's address, which other members
 * on this host share, and one of its own, to send from and to be answered on. Only its worker may
 * use it.
 */
final class UdpEndpoint implements Endpoint {
  private static final int RECEIVE_BUDGET = 64;
  private static final int MAX_IP_PACKET_BYTES = 65_535;
  private static final int SOCKET_BUFFER_BYTES = 1 << 20;

  /** Members must be on one network, as they are with RDMA. */
  private static final int HOPS = 1;

  private record Unicast(SocketAddress address) implements Route {}

  private final TcpDriver driver;
  private final InetSocketAddress group;
  private final Handler handler;
  private final List<DatagramChannel> sockets = new ArrayList<>();
  private final DatagramChannel own;
  private final ByteBuffer out;
  private @Nullable SocketAddress sender;

  @SuppressWarnings("NullAway") // The keys store this reference, which is used only later.
  UdpEndpoint(TcpDriver driver, InetSocketAddress group, InetAddress source, Handler handler)
      throws IOException {
    this.driver = driver;
    this.group = group;
    this.handler = handler;
    NetworkInterface device = NetworkInterface.getByInetAddress(source);
    if (device == null) {
      throw new IOException("no interface has the address " + source.getHostAddress());
    }
    int ipAndUdpHeaders = source instanceof Inet6Address ? 48 : 28;
    this.out =
        ByteBuffer.allocateDirect(Math.min(device.getMTU(), MAX_IP_PACKET_BYTES) - ipAndUdpHeaders)
            .order(LITTLE_ENDIAN);
    try {
      this.own = open().bind(new InetSocketAddress(source, 0));
      own.setOption(StandardSocketOptions.IP_MULTICAST_IF, device)
          .setOption(StandardSocketOptions.IP_MULTICAST_TTL, HOPS)
          .setOption(StandardSocketOptions.IP_TOS, driver.context.trafficClass());
      DatagramChannel shared = open().setOption(StandardSocketOptions.SO_REUSEADDR, true);
      // The group's own address keeps unicast out. Windows cannot bind one.
      boolean windows = System.getProperty("os.name", "").startsWith("Windows");
      shared
          .bind(windows ? new InetSocketAddress(group.getPort()) : onInterface(group, device))
          .join(group.getAddress(), device);
      shared.register(driver.selector, SelectionKey.OP_READ, (Selectable) _ -> receive(shared));
      own.register(driver.selector, SelectionKey.OP_WRITE, (Selectable) this::onOwnReady);
    } catch (IOException | RuntimeException e) {
      sockets.forEach(TcpDriver::closeQuietly);
      throw e instanceof IOException io ? io : new IOException(e.toString(), e);
    }
    driver.onLinkOpened();
    driver.needSelector();
  }

  @Override
  public ByteBuffer claim() {
    return out.clear();
  }

  @Override
  public boolean send(@Nullable Route to, int length) throws IOException {
    return own.send(out.limit(length), to == null ? group : ((Unicast) to).address()) > 0;
  }

  @Override
  public Route routeToSender() {
    return new Unicast(requireNonNull(sender));
  }

  @Override
  public void leave() {
    sockets.forEach(TcpDriver::closeQuietly);
    driver.onLinkClosed();
  }

  private static InetSocketAddress onInterface(InetSocketAddress group, NetworkInterface device)
      throws IOException {
    return group.getAddress() instanceof Inet6Address v6
        ? new InetSocketAddress(
            Inet6Address.getByAddress(null, v6.getAddress(), device.getIndex()), group.getPort())
        : group;
  }

  private DatagramChannel open() throws IOException {
    DatagramChannel socket =
        DatagramChannel.open(
            group.getAddress() instanceof Inet6Address
                ? StandardProtocolFamily.INET6
                : StandardProtocolFamily.INET);
    sockets.add(socket);
    socket.setOption(StandardSocketOptions.SO_RCVBUF, SOCKET_BUFFER_BYTES).configureBlocking(false);
    return socket;
  }

  private void onOwnReady(int readyOps) {
    if ((readyOps & SelectionKey.OP_WRITE) == 0) {
      receive(own);
    } else {
      own.keyFor(driver.selector).interestOps(SelectionKey.OP_READ);
      handler.onJoined(out.capacity());
    }
  }

  private void receive(DatagramChannel socket) {
    ByteBuffer in = driver.host.readBuffer();
    try {
      for (int i = 0;
          i < RECEIVE_BUDGET && own.isOpen() && (sender = socket.receive(in.clear())) != null;
          i++) {
        handler.onDatagram(in, 0, in.position());
      }
    } catch (IOException e) {
      handler.onFailure(e);
    }
  }
}
