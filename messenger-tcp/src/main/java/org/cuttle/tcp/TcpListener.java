package org.cuttle.tcp;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.LinkedHashSet;
import java.util.OptionalInt;
import org.cuttle.metrics.Counter;
import org.cuttle.tcp.socket.PolledSocket;
import org.cuttle.transport.Driver;
import org.cuttle.transport.Incoming;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;

/**
 * A listening socket, and the sockets that it has accepted whose {@link Preface} has yet to arrive.
 * Only its worker may use it.
 */
final class TcpListener {
  private static final int BACKLOG = 4096;
  private static final int ACCEPT_BUDGET = 64;

  /** How long accepting pauses after a failure, which is usually for want of descriptors. */
  private static final long PAUSE_NANOS = 100_000_000;

  private final TcpDriver driver;
  private final PolledSocket listener;
  private final InetSocketAddress address;
  private final LinkedHashSet<Newcomer> waiting = new LinkedHashSet<>();
  private long pausedUntilNanos = Long.MAX_VALUE;

  private TcpListener(TcpDriver driver, PolledSocket listener) throws IOException {
    this.driver = driver;
    this.listener = listener;
    this.address = listener.localAddress();
  }

  static TcpListener open(TcpDriver driver, InetSocketAddress wanted) throws IOException {
    PolledSocket socket = driver.poller.listen(wanted, BACKLOG);
    try {
      TcpListener made = new TcpListener(driver, socket);
      socket.watch(driver.poller, PolledSocket.READ, _ -> made.accept());
      return made;
    } catch (IOException e) {
      socket.close();
      throw e;
    }
  }

  InetSocketAddress address() {
    return address;
  }

  private void accept() {
    try {
      PolledSocket socket;
      for (int i = 0;
          i < ACCEPT_BUDGET && (socket = listener.accept(driver.context.trafficClass())) != null;
          i++) {
        new Newcomer(socket).readPreface();
      }
    } catch (IOException e) {
      driver.host.reportRefusal(
          Counter.ACCEPT_PAUSES,
          "new connections for a moment",
          e.getMessage() + ". If descriptors have run out, raise ulimit -n.");
      listener.setInterest(0);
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
      listener.setInterest(PolledSocket.READ);
    }
    // The oldest makes way, so silent sockets cannot keep real peers out.
    while (waiting.size() > driver.host.context().maxHandshakes()) {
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
    listener.close();
  }

  private final class Newcomer implements Incoming {
    private final PolledSocket socket;
    private final ByteBuffer preface = Preface.allocate();
    private final long deadlineNanos =
        driver.host.nowNanos() + driver.host.context().handshakeTimeout().toNanos();

    Newcomer(PolledSocket socket) {
      this.socket = socket;
    }

    void readPreface() {
      try {
        ByteBuffer in = driver.host.readBuffer().clear().limit(preface.remaining());
        long length = socket.read(null, 0, in);
        preface.put(in.flip());
        if (length < 0) {
          leave();
          discard();
        } else if (!Preface.isPlausible(preface)) {
          turnAway(Counter.STRANGERS_REFUSED, "it does not speak Cuttle's protocol");
        } else if (!preface.hasRemaining()) {
          leave();
          driver.host.accept(Preface.workerHint(preface), this);
        } else if (waiting.add(this)) {
          socket.watch(driver.poller, PolledSocket.READ, _ -> readPreface());
        }
      } catch (IOException e) {
        leave();
        discard();
      }
    }

    @Override
    public Link open(Driver chosen, LinkHandler handler) throws IOException {
      return TcpLink.start((TcpDriver) chosen, socket, OptionalInt.empty(), handler);
    }

    @Override
    public void discard() {
      socket.close();
    }

    void turnAway(Counter counter, String cause) {
      driver.host.reportRefusal(counter, socket.remoteAddress().toString(), cause);
      leave();
      discard();
    }

    private void leave() {
      waiting.remove(this);
      socket.unwatch();
    }
  }
}
