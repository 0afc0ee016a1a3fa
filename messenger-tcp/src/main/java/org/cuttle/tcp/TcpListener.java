package org.cuttle.tcp;

import java.io.IOException;
import java.net.BindException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.LinkedHashSet;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.Driver;
import org.cuttle.transport.Incoming;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.jspecify.annotations.Nullable;

/** A listening socket, and the sockets from it that have yet to send their preface. */
final class TcpListener implements Selectable {
  private static final int BACKLOG = 4096;
  private static final int ACCEPT_BUDGET = 64;

  /** How long accepting pauses after a failure, which is usually for want of descriptors. */
  private static final long PAUSE_NANOS = 100_000_000;

  private final TcpDriver driver;
  private final ServerSocketChannel channel;
  private final SelectionKey key;
  private final InetSocketAddress address;
  private final LinkedHashSet<Newcomer> waiting = new LinkedHashSet<>();
  private long pausedUntilNanos = Long.MAX_VALUE;

  @SuppressWarnings("NullAway") // The key stores this reference, which is used only later.
  TcpListener(TcpDriver driver, InetSocketAddress wanted) throws IOException {
    this.driver = driver;
    this.channel = ServerSocketChannel.open();
    try {
      channel.bind(wanted, BACKLOG).configureBlocking(false);
      this.address = (InetSocketAddress) channel.getLocalAddress();
      this.key = channel.register(driver.selector, SelectionKey.OP_ACCEPT, this);
    } catch (IOException | RuntimeException e) {
      channel.close();
      throw e instanceof IOException io ? io : new BindException(e.toString());
    }
  }

  InetSocketAddress address() {
    return address;
  }

  @Override
  public void onReady(int readyOps) {
    try {
      SocketChannel socket;
      for (int i = 0; i < ACCEPT_BUDGET && (socket = channel.accept()) != null; i++) {
        new Newcomer(socket).onReady(SelectionKey.OP_READ);
      }
    } catch (IOException e) {
      driver.host.reportRefusal(
          Counter.ACCEPT_PAUSES,
          "new connections for a moment",
          e.getMessage() + ". If descriptors have run out, raise ulimit -n.");
      key.interestOps(0);
      pausedUntilNanos = driver.host.nowNanos() + PAUSE_NANOS;
    }
  }

  long nextTickNanos() {
    return Math.min(
        pausedUntilNanos, waiting.isEmpty() ? Long.MAX_VALUE : waiting.getFirst().deadlineNanos);
  }

  void tick(long nowNanos) {
    if (nowNanos >= pausedUntilNanos) {
      pausedUntilNanos = Long.MAX_VALUE;
      key.interestOps(SelectionKey.OP_ACCEPT);
    }
    // The oldest makes way, so silent sockets cannot keep real peers out.
    while (waiting.size() > driver.context.maxHandshakes()) {
      waiting
          .getFirst()
          .turnAway(Counter.HANDSHAKES_DROPPED, "it said nothing, and maxHandshakes was reached");
    }
    while (!waiting.isEmpty() && nowNanos >= waiting.getFirst().deadlineNanos) {
      waiting.getFirst().turnAway(Counter.HANDSHAKES_DROPPED, "it connected and said nothing");
    }
  }

  void close() {
    waiting.forEach(Newcomer::discard);
    waiting.clear();
    TcpDriver.closeQuietly(channel);
  }

  private final class Newcomer implements Selectable, Incoming {
    private final SocketChannel socket;
    private final ByteBuffer preface = Preface.allocate();
    private final long deadlineNanos =
        driver.host.nowNanos() + driver.context.handshakeTimeout().toNanos();
    private @Nullable SelectionKey waitKey;

    Newcomer(SocketChannel socket) {
      this.socket = socket;
    }

    @Override
    public void onReady(int readyOps) {
      try {
        socket.configureBlocking(false);
        if (socket.read(preface) < 0) {
          leave();
          discard();
        } else if (!Preface.isPlausible(preface)) {
          turnAway(Counter.STRANGERS_REFUSED, "it does not speak Cuttle's protocol");
        } else if (!preface.hasRemaining()) {
          leave();
          driver.host.accept(Preface.workerHint(preface), this);
        } else if (waitKey == null) {
          waitKey = socket.register(driver.selector, SelectionKey.OP_READ, this);
          waiting.add(this);
        }
      } catch (IOException e) {
        leave();
        discard();
      }
    }

    @Override
    public Link open(Driver chosen, LinkHandler handler) throws IOException {
      if (waitKey != null && chosen != driver) {
        waitKey.cancel();
      }
      return TcpLink.accept((TcpDriver) chosen, socket, handler);
    }

    @Override
    public void discard() {
      TcpDriver.closeQuietly(socket);
    }

    void turnAway(Counter counter, String cause) {
      driver.host.reportRefusal(
          counter, String.valueOf(socket.socket().getRemoteSocketAddress()), cause);
      leave();
      discard();
    }

    /** The key is kept: a cancelled one would stop this worker from registering the socket. */
    private void leave() {
      waiting.remove(this);
      if (waitKey != null && waitKey.isValid()) {
        waitKey.interestOps(0);
      }
    }
  }
}
