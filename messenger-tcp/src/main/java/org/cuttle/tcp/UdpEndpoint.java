package org.cuttle.tcp;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.cuttle.tcp.socket.PolledSocket;
import org.cuttle.transport.Endpoint;
import org.jspecify.annotations.Nullable;

/**
 * A member of an IP multicast group. It has two sockets. One is bound to the group's address, as
 * are the sockets of other members on this host. The other has a port of its own, and is used to
 * send and to receive answers. Only its worker may use it.
 */
final class UdpEndpoint implements Endpoint {
  private static final int RECEIVE_BUDGET = 64;
  private static final int MAX_IP_PACKET_BYTES = 65_535;

  private record Unicast(InetSocketAddress address) implements Route {}

  private final TcpDriver driver;
  private final InetSocketAddress group;
  private final Handler handler;
  private final PolledSocket own;
  private final PolledSocket groupSocket;
  private final ByteBuffer out;
  private final long outAddress;
  private PolledSocket receiving;

  private UdpEndpoint(
      TcpDriver driver,
      InetSocketAddress group,
      Handler handler,
      PolledSocket own,
      PolledSocket groupSocket,
      int maxDatagramBytes) {
    this.driver = driver;
    this.group = group;
    this.handler = handler;
    this.own = own;
    this.groupSocket = groupSocket;
    this.receiving = groupSocket;
    this.out = ByteBuffer.allocateDirect(maxDatagramBytes).order(LITTLE_ENDIAN);
    this.outAddress = MemorySegment.ofBuffer(out).address();
  }

  static UdpEndpoint join(
      TcpDriver driver, InetSocketAddress group, InetAddress source, Handler handler)
      throws IOException {
    NetworkInterface device = NetworkInterface.getByInetAddress(source);
    if (device == null) {
      throw new IOException("no interface has the address " + source.getHostAddress());
    }
    int ipAndUdpHeaders = source instanceof Inet6Address ? 48 : 28;
    List<PolledSocket> sockets = new ArrayList<>();
    try {
      sockets.add(driver.poller.openSender(source, device, driver.context.trafficClass()));
      sockets.add(driver.poller.openListener(onInterface(group, device), device));
      UdpEndpoint made =
          new UdpEndpoint(
              driver,
              group,
              handler,
              sockets.getFirst(),
              sockets.getLast(),
              Math.min(device.getMTU(), MAX_IP_PACKET_BYTES) - ipAndUdpHeaders);
      made.groupSocket.watch(driver.poller, PolledSocket.READ, _ -> made.receive(made.groupSocket));
      made.own.watch(driver.poller, PolledSocket.WRITE, made::onOwnReady);
      driver.addUsers(1);
      return made;
    } catch (IOException | RuntimeException | Error e) {
      sockets.forEach(PolledSocket::close);
      throw e;
    }
  }

  @Override
  public ByteBuffer claim() {
    return out.clear();
  }

  @Override
  public boolean send(@Nullable Route to, int length) throws IOException {
    return own.send(
        out.limit(length).position(0), outAddress, to == null ? group : ((Unicast) to).address());
  }

  @Override
  public Route routeToSender() {
    return new Unicast(receiving.remoteAddress());
  }

  @Override
  public void leave() {
    own.close();
    groupSocket.close();
    driver.addUsers(-1);
  }

  private static InetSocketAddress onInterface(InetSocketAddress group, NetworkInterface device)
      throws IOException {
    return group.getAddress() instanceof Inet6Address v6
        ? new InetSocketAddress(
            Inet6Address.getByAddress(null, v6.getAddress(), device.getIndex()), group.getPort())
        : group;
  }

  private void onOwnReady(int operations) {
    if ((operations & PolledSocket.WRITE) == 0) {
      receive(own);
    } else {
      own.setInterest(PolledSocket.READ);
      handler.onJoined(out.capacity());
    }
  }

  private void receive(PolledSocket socket) {
    receiving = socket;
    ByteBuffer in = driver.host.readBuffer();
    try {
      for (int i = 0, length;
          i < RECEIVE_BUDGET
              && socket.isOpen()
              && (length = socket.receive(in)) != PolledSocket.NOTHING;
          i++) {
        handler.onDatagram(in, 0, length);
      }
    } catch (IOException e) {
      handler.onFailure(e);
    }
  }
}
