package org.cuttle.tcp;

import java.io.EOFException;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.OptionalInt;
import org.cuttle.metrics.Counter;
import org.cuttle.tcp.socket.PolledSocket;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.Pieces;

/**
 * A link over one TCP socket. It has no buffer of its own: it reads into the worker's read buffer,
 * or straight into a message's destination. Only its worker may use it.
 */
final class TcpLink implements Link {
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
  private final PolledSocket socket;
  private final LinkHandler handler;

  /** Empty in an accepted link. */
  private final OptionalInt workerHint;

  private boolean opened;
  private boolean blocked;
  private boolean justLanded;
  private boolean dead;

  private TcpLink(
      TcpDriver driver, PolledSocket socket, OptionalInt workerHint, LinkHandler handler) {
    this.driver = driver;
    this.socket = socket;
    this.workerHint = workerHint;
    this.handler = handler;
  }

  /**
   * Takes over a socket, and closes it if this throws. A dialler gives the hint for its preface.
   */
  static TcpLink start(
      TcpDriver driver, PolledSocket socket, OptionalInt workerHint, LinkHandler handler)
      throws IOException {
    try {
      TcpLink link = new TcpLink(driver, socket, workerHint, handler);
      socket.watch(driver.poller, PolledSocket.WRITE, link::onReady);
      driver.addUsers(1);
      return link;
    } catch (IOException | RuntimeException | Error e) {
      socket.close();
      throw e;
    }
  }

  @Override
  public void write(Pieces pieces) throws IOException {
    // A dead link's descriptor may belong to another link by now.
    while (!dead && pieces.count() > 0) {
      boolean hasRoom = socket.write(pieces);
      handler.count(Counter.DOORBELLS, 1);
      if (!hasRoom) {
        handler.count(Counter.STOPS_SOCKET_FULL, 1);
        blocked = true;
        driver.needPoller();
        watchReads(true);
        return;
      }
    }
  }

  @Override
  public InetSocketAddress localAddress() {
    try {
      return socket.localAddress();
    } catch (IOException closed) {
      return Link.super.localAddress();
    }
  }

  @Override
  public InetSocketAddress remoteAddress() {
    return socket.remoteAddress();
  }

  @Override
  public void close() {
    if (!dead) {
      dead = true;
      socket.close();
      driver.addUsers(-1);
    }
  }

  void watchReads(boolean watch) {
    if (opened) {
      socket.setInterest((watch ? PolledSocket.READ : 0) | (blocked ? PolledSocket.WRITE : 0));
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

  private void onReady(int operations) {
    if (!opened) {
      open();
      return;
    }
    if ((operations & PolledSocket.READ) != 0) {
      read();
    }
    if ((operations & PolledSocket.WRITE) != 0 && !dead) {
      blocked = false;
      handler.onWritable();
      watchReads(true);
    }
    if (!blocked && !dead) {
      driver.onRead(this);
    }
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
      long length = socket.read(landing, landing == null ? 0 : handler.addressOf(landing), buffer);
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

  private void open() {
    try {
      if (!socket.finishConnect()) {
        return;
      }
      if (isConnectedToItself()) {
        throw new ConnectException("Connection refused");
      }
      if (workerHint.isPresent()
          && !socket.write(Preface.encode(workerHint.getAsInt(), driver.host.readBuffer()))) {
        throw new IOException("a new socket would not take " + Preface.BYTES + " bytes");
      }
      opened = true;
      watchReads(true);
      handler.onOpen();
    } catch (IOException e) {
      fail(e);
    }
  }

  /**
   * The kernel can give a dialler the very port that it dials, if nobody listens there. A dial to a
   * wildcard address goes to this host, so then the ports alone tell.
   */
  private boolean isConnectedToItself() throws IOException {
    InetSocketAddress local = socket.localAddress();
    InetSocketAddress remote = remoteAddress();
    return local.equals(remote)
        || (local.getPort() == remote.getPort() && remote.getAddress().isAnyLocalAddress());
  }

  private void fail(IOException cause) {
    close();
    handler.onFailure(cause);
  }
}
