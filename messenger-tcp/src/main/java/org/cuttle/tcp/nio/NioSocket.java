package org.cuttle.tcp.nio;

import static java.util.Objects.requireNonNull;

import java.io.Closeable;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.DatagramChannel;
import java.nio.channels.NetworkChannel;
import java.nio.channels.SelectableChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import org.cuttle.tcp.socket.PolledSocket;
import org.cuttle.tcp.socket.Poller;
import org.cuttle.transport.Pieces;
import org.jspecify.annotations.Nullable;

/**
 * A {@link PolledSocket} on one of the JDK's channels. Only the worker whose poller it is in may
 * use it.
 */
final class NioSocket extends PolledSocket {
  private final SelectableChannel channel;
  private @Nullable InetSocketAddress remote;
  private @Nullable NioPoller poller;
  private @Nullable SelectionKey key;

  NioSocket(SelectableChannel channel, @Nullable InetSocketAddress remote) throws IOException {
    this.channel = channel.configureBlocking(false);
    this.remote = remote;
    if (channel instanceof DatagramChannel datagrams) {
      datagrams.setOption(StandardSocketOptions.SO_RCVBUF, DATAGRAM_BUFFER_BYTES);
    }
  }

  static void configure(SocketChannel channel, int trafficClass) throws IOException {
    channel.setOption(StandardSocketOptions.TCP_NODELAY, true);
    if (trafficClass != 0) {
      channel.setOption(StandardSocketOptions.IP_TOS, trafficClass);
    }
  }

  static int readyOperations(SelectionKey key) {
    int ready = key.readyOps();
    return ((ready & (SelectionKey.OP_READ | SelectionKey.OP_ACCEPT)) == 0 ? 0 : READ)
        | ((ready & (SelectionKey.OP_WRITE | SelectionKey.OP_CONNECT)) == 0 ? 0 : WRITE);
  }

  static void closeQuietly(Closeable closeable) {
    try {
      closeable.close();
    } catch (IOException e) {
      // The descriptor is gone either way, and no data is at stake.
    }
  }

  @Override
  public void setInterest(int operations) {
    if (key != null && key.isValid()) {
      key.interestOps(interestOps(operations));
    }
  }

  /**
   * The key is kept, since a cancelled one would stop the same selector from taking the socket
   * again.
   */
  @Override
  public void unwatch() {
    setInterest(0);
  }

  @Override
  public InetSocketAddress localAddress() throws IOException {
    return (InetSocketAddress) ((NetworkChannel) channel).getLocalAddress();
  }

  @Override
  public InetSocketAddress remoteAddress() {
    return requireNonNull(remote);
  }

  @Override
  public boolean isOpen() {
    return channel.isOpen();
  }

  @Override
  public void close() {
    closeQuietly(channel);
  }

  @Override
  public @Nullable PolledSocket accept(int trafficClass) throws IOException {
    for (SocketChannel accepted; (accepted = ((ServerSocketChannel) channel).accept()) != null; ) {
      try {
        configure(accepted, trafficClass);
        return new NioSocket(accepted, (InetSocketAddress) accepted.getRemoteAddress());
      } catch (IOException peerHasGone) {
        closeQuietly(accepted);
      }
    }
    return null;
  }

  @Override
  public boolean finishConnect() throws IOException {
    return socketChannel().finishConnect();
  }

  @Override
  public long read(@Nullable ByteBuffer first, long firstAddress, ByteBuffer rest)
      throws IOException {
    if (first == null) {
      return socketChannel().read(rest);
    }
    ByteBuffer[] vector = requireNonNull(poller).vector;
    vector[0] = first;
    vector[1] = rest;
    return socketChannel().read(vector, 0, 2);
  }

  @Override
  public boolean write(Pieces pieces) throws IOException {
    ByteBuffer[] vector = requireNonNull(poller).vector;
    int count = pieces.select(vector, Long.MAX_VALUE);
    ByteBuffer last = vector[count - 1];
    pieces.consume(
        count == 1 ? socketChannel().write(last) : socketChannel().write(vector, 0, count));
    return !last.hasRemaining();
  }

  @Override
  public int receive(ByteBuffer buffer) throws IOException {
    remote = (InetSocketAddress) ((DatagramChannel) channel).receive(buffer.clear());
    return remote == null ? NOTHING : buffer.position();
  }

  @Override
  public boolean send(ByteBuffer datagram, long address, InetSocketAddress to) throws IOException {
    return ((DatagramChannel) channel).send(datagram, to) > 0;
  }

  @Override
  protected void register(Poller target, int operations) throws IOException {
    if (key != null && poller != target) {
      key.cancel();
    }
    poller = (NioPoller) target;
    key = channel.register(poller.selector, interestOps(operations), this);
  }

  private int interestOps(int operations) {
    int read =
        channel instanceof ServerSocketChannel ? SelectionKey.OP_ACCEPT : SelectionKey.OP_READ;
    int write =
        channel instanceof SocketChannel tcp && tcp.isConnectionPending()
            ? SelectionKey.OP_CONNECT
            : SelectionKey.OP_WRITE;
    return ((operations & READ) == 0 ? 0 : read) | ((operations & WRITE) == 0 ? 0 : write);
  }

  private SocketChannel socketChannel() {
    return (SocketChannel) channel;
  }
}
