package org.cuttle.tcp.nio;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.StandardProtocolFamily;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.DatagramChannel;
import java.nio.channels.SelectableChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.function.Consumer;
import org.cuttle.tcp.socket.PolledSocket;
import org.cuttle.tcp.socket.Poller;
import org.cuttle.transport.Pieces;
import org.jspecify.annotations.Nullable;

/**
 * A {@link Poller} on the JDK's {@link Selector}. Only its worker may call it, except for {@link
 * #wake}.
 */
public final class NioPoller extends Poller {
  final Selector selector;

  /** Room for the buffers of one gathering or scattering call. */
  final ByteBuffer[] vector = new ByteBuffer[Pieces.CAPACITY];

  private final Consumer<SelectionKey> collect = this::collect;

  private interface SetUp {
    void run() throws IOException;
  }

  public NioPoller() throws IOException {
    selector = Selector.open();
  }

  @Override
  public PolledSocket listen(InetSocketAddress address, int backlog) throws IOException {
    ServerSocketChannel channel = ServerSocketChannel.open();
    return wrap(channel, null, () -> channel.bind(address, backlog));
  }

  @Override
  public PolledSocket connect(
      InetSocketAddress remote, @Nullable InetAddress source, int trafficClass) throws IOException {
    SocketChannel channel = SocketChannel.open();
    return wrap(
        channel,
        remote,
        () -> {
          NioSocket.configure(channel, trafficClass);
          if (source != null) {
            channel.bind(new InetSocketAddress(source, 0));
          }
          channel.setOption(StandardSocketOptions.SO_REUSEADDR, true).connect(remote);
        });
  }

  @Override
  public PolledSocket openSender(InetAddress source, NetworkInterface device, int trafficClass)
      throws IOException {
    DatagramChannel channel = openDatagrams(source);
    return wrap(
        channel,
        null,
        () ->
            channel
                .bind(new InetSocketAddress(source, 0))
                .setOption(StandardSocketOptions.IP_MULTICAST_IF, device)
                .setOption(StandardSocketOptions.IP_MULTICAST_TTL, 1)
                .setOption(StandardSocketOptions.IP_TOS, trafficClass));
  }

  @Override
  public PolledSocket openListener(InetSocketAddress group, NetworkInterface device)
      throws IOException {
    // Binding the group's own address keeps unicast out, but Windows does not allow that.
    boolean onWindows = System.getProperty("os.name", "").startsWith("Windows");
    DatagramChannel channel = openDatagrams(group.getAddress());
    return wrap(
        channel,
        null,
        () ->
            channel
                .setOption(StandardSocketOptions.SO_REUSEADDR, true)
                .bind(onWindows ? new InetSocketAddress(group.getPort()) : group)
                .join(group.getAddress(), device));
  }

  @Override
  public void select() {
    await(0);
  }

  @Override
  public void await(long timeoutNanos) {
    try {
      if (timeoutNanos == 0) {
        selector.selectNow(collect);
      } else {
        selector.select(collect, Math.ceilDiv(timeoutNanos, 1_000_000));
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public void wake() {
    selector.wakeup();
  }

  @Override
  public void close() {
    NioSocket.closeQuietly(selector);
  }

  private void collect(SelectionKey key) {
    onReady((PolledSocket) key.attachment(), NioSocket.readyOperations(key));
  }

  private static DatagramChannel openDatagrams(InetAddress like) throws IOException {
    return DatagramChannel.open(
        like instanceof Inet6Address ? StandardProtocolFamily.INET6 : StandardProtocolFamily.INET);
  }

  /**
   * The JDK refuses some addresses with unchecked exceptions, such as IPv6 ones on a host that has
   * none.
   */
  private static PolledSocket wrap(
      SelectableChannel channel, @Nullable InetSocketAddress remote, SetUp setUp)
      throws IOException {
    try {
      NioSocket socket = new NioSocket(channel, remote);
      setUp.run();
      return socket;
    } catch (IOException | RuntimeException e) {
      channel.close();
      throw e instanceof IOException io ? io : new IOException(e.toString(), e);
    }
  }
}
