package org.cuttle.tcp;

import java.io.EOFException;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.Pieces;
import org.cuttle.transport.TransportContext;
import org.jspecify.annotations.Nullable;

/** One socket. It holds no buffer of its own. Only its worker may use it. */
final class TcpLink implements Link, Selectable {
  /**
   * Near a fragment only this much goes to the read buffer: enough for the next headers, and so
   * little that the data behind them can again be read in place.
   */
  private static final int LOOK_AHEAD_BYTES = 1024;

  /** Copying a shorter fragment costs less than a read of its own does. */
  private static final int MIN_LANDING_BYTES = 64 * 1024;

  /**
   * After a read this large more has often come, and what is left to answer can leave with the
   * answers to that.
   */
  private static final int READ_AGAIN_BYTES = 4096;

  private static final int READ_BUDGET = 8;

  private final TcpDriver driver;
  private final SocketChannel socket;
  private final InetSocketAddress remote;
  private final LinkHandler handler;
  private final SelectionKey key;
  private @Nullable ByteBuffer preface;
  private boolean opened;
  private boolean blocked;
  private boolean justLanded;
  private boolean dead;

  @SuppressWarnings("NullAway") // The key stores this reference, which is used only later.
  private TcpLink(
      TcpDriver driver, SocketChannel socket, InetSocketAddress remote, LinkHandler handler)
      throws IOException {
    this.driver = driver;
    this.socket = socket;
    this.remote = remote;
    this.handler = handler;
    int firstEvent = socket.isConnected() ? SelectionKey.OP_WRITE : SelectionKey.OP_CONNECT;
    this.key = socket.register(driver.selector, firstEvent, this);
    driver.onLinkOpened();
    driver.needSelector();
  }

  static TcpLink dial(TcpDriver driver, InetSocketAddress remote, int hint, LinkHandler handler)
      throws IOException {
    SocketChannel socket = SocketChannel.open();
    try {
      configure(socket, driver.context);
      InetAddress source = driver.context.sourceAddress();
      if (source != null) {
        socket.bind(new InetSocketAddress(source, 0));
      }
      socket.connect(remote);
      TcpLink link = new TcpLink(driver, socket, remote, handler);
      link.preface = Preface.encode(hint);
      return link;
    } catch (IOException | RuntimeException e) {
      socket.close();
      throw e;
    }
  }

  static TcpLink accept(TcpDriver driver, SocketChannel socket, LinkHandler handler)
      throws IOException {
    try {
      configure(socket, driver.context);
      return new TcpLink(driver, socket, (InetSocketAddress) socket.getRemoteAddress(), handler);
    } catch (IOException e) {
      socket.close();
      throw e;
    }
  }

  @Override
  public void write(Pieces pieces) throws IOException {
    while (pieces.count() > 0) {
      int count = pieces.select(driver.vector, Long.MAX_VALUE);
      ByteBuffer last = driver.vector[count - 1];
      pieces.consume(count == 1 ? socket.write(last) : socket.write(driver.vector, 0, count));
      handler.count(Counter.DOORBELLS, 1);
      if (last.hasRemaining()) {
        handler.count(Counter.STOPS_SOCKET_FULL, 1);
        blocked = true;
        key.interestOps(SelectionKey.OP_READ | SelectionKey.OP_WRITE);
        driver.needSelector();
        return;
      }
    }
  }

  @Override
  public InetSocketAddress remoteAddress() {
    return remote;
  }

  @Override
  public void close() {
    dead = true;
    if (socket.isOpen()) {
      TcpDriver.closeQuietly(socket);
      driver.onLinkClosed();
    }
  }

  @Override
  public void onReady(int readyOps) {
    if (!opened) {
      open();
      return;
    }
    if ((readyOps & SelectionKey.OP_READ) != 0) {
      read();
    }
    if ((readyOps & SelectionKey.OP_WRITE) != 0 && !dead) {
      blocked = false;
      handler.onWritable();
      if (!blocked && !dead) {
        key.interestOps(SelectionKey.OP_READ);
      }
    }
  }

  void watchReads(boolean watch) {
    if (key.isValid() && opened) {
      key.interestOps((watch ? SelectionKey.OP_READ : 0) | (blocked ? SelectionKey.OP_WRITE : 0));
    }
  }

  /** Returns whether anything came of it. */
  boolean read() {
    long first = readOnce();
    for (long length = first, reads = 1;
        length >= READ_AGAIN_BYTES && reads < READ_BUDGET && !justLanded;
        reads++) {
      length = readOnce();
    }
    return first != 0;
  }

  /** Returns how many bytes came, or -1 if the link failed. */
  private long readOnce() {
    if (dead || !opened) {
      return 0;
    }
    ByteBuffer buffer = driver.host.readBuffer().clear();
    ByteBuffer landing = handler.landing(MIN_LANDING_BYTES);
    if (landing != null || justLanded) {
      buffer.limit(LOOK_AHEAD_BYTES);
    }
    try {
      long length = landing == null ? socket.read(buffer) : scatter(landing, buffer);
      if (length < 0) {
        throw new EOFException("the peer closed the link");
      }
      if (length == 0) {
        return 0;
      }
      int buffered = buffer.position();
      justLanded = landing != null;
      if (length > buffered) {
        handler.onLanded((int) length - buffered);
      }
      if (buffered > 0 && !dead) {
        handler.onBytes(buffer, 0, buffered);
      }
      return length;
    } catch (IOException e) {
      fail(e);
      return -1;
    }
  }

  private long scatter(ByteBuffer landing, ByteBuffer buffer) throws IOException {
    driver.vector[0] = landing;
    driver.vector[1] = buffer;
    return socket.read(driver.vector, 0, 2);
  }

  private void open() {
    try {
      if (!socket.finishConnect()) {
        return;
      }
      // The kernel can give a dialler the very port that it dials, if nobody listens there.
      if (socket.getLocalAddress().equals(remote)) {
        throw new ConnectException("Connection refused");
      }
      if (preface != null && socket.write(preface) != Preface.BYTES) {
        throw new IOException("a new socket would not take " + Preface.BYTES + " bytes");
      }
      preface = null;
      opened = true;
      key.interestOps(SelectionKey.OP_READ);
      handler.onOpen();
    } catch (IOException e) {
      fail(e);
    }
  }

  private void fail(IOException cause) {
    if (!socket.isOpen()) {
      driver.onLinkClosed(); // A failed connect closes its own socket.
    }
    close();
    handler.onFailure(cause);
  }

  private static void configure(SocketChannel socket, TransportContext context) throws IOException {
    socket.configureBlocking(false);
    socket.setOption(StandardSocketOptions.TCP_NODELAY, true);
    if (context.trafficClass() != 0) {
      socket.setOption(StandardSocketOptions.IP_TOS, context.trafficClass());
    }
  }
}
