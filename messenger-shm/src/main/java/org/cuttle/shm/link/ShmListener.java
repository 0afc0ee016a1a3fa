package org.cuttle.shm.link;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.util.LinkedHashSet;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.Driver;
import org.cuttle.transport.Incoming;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.jspecify.annotations.Nullable;

/**
 * A listening socket, and the sockets that it has accepted whose {@link Preface} has yet to arrive.
 * Only its worker may use it.
 */
final class ShmListener {
  private static final int ACCEPT_BUDGET = 64;

  /** How long accepting pauses after a failure, which is usually for want of descriptors. */
  private static final long PAUSE_NANOS = 100_000_000;

  /** How often it looks whether a cleaner, such as systemd's RemoveIPC, has removed its file. */
  private static final long CHECK_NANOS = 1_000_000_000;

  private final ShmDriver driver;
  private SocketFiles.Bound bound;
  private long checkAtNanos;
  private final LinkedHashSet<Newcomer> waiting = new LinkedHashSet<>();
  private @Nullable SelectionKey key;
  private long pausedUntilNanos = Long.MAX_VALUE;

  /**
   * Stands for the port that a dialler would have had on TCP, so that logs can tell peers apart.
   */
  private int lastPort;

  private ShmListener(ShmDriver driver, SocketFiles.Bound bound) {
    this.driver = driver;
    this.bound = bound;
    this.checkAtNanos = driver.host.nowNanos() + CHECK_NANOS;
  }

  static ShmListener start(ShmDriver driver, SocketFiles.Bound bound) throws IOException {
    ShmListener listener = new ShmListener(driver, bound);
    listener.watch();
    return listener;
  }

  InetSocketAddress address() {
    return bound.address();
  }

  long nextTickNanos() {
    return Math.min(
        Math.min(checkAtNanos, pausedUntilNanos),
        waiting.isEmpty() ? Long.MAX_VALUE : waiting.getFirst().deadlineNanos);
  }

  void tick(long nowNanos) {
    if (nowNanos >= checkAtNanos) {
      checkAtNanos = nowNanos + CHECK_NANOS;
      keepFile();
    }
    if (nowNanos >= pausedUntilNanos) {
      pausedUntilNanos = Long.MAX_VALUE;
      setInterest(SelectionKey.OP_ACCEPT);
    }
    while (!waiting.isEmpty()
        && (waiting.size() > driver.host.context().maxHandshakes()
            || nowNanos >= waiting.getFirst().deadlineNanos)) {
      waiting.getFirst().turnAway(Counter.HANDSHAKES_DROPPED, "it connected and said nothing");
    }
  }

  /** The name goes first. Afterwards it might be a new listener's. */
  void close() {
    bound.removeFile();
    driver.sockets.close(bound.socket());
    waiting.forEach(Newcomer::discard);
    waiting.clear();
  }

  private void watch() throws IOException {
    key = driver.sockets.watch(bound.socket(), SelectionKey.OP_ACCEPT, this::accept);
  }

  /** The old socket is closed last, because until then it is what holds the address. */
  private void keepFile() {
    try {
      if (!bound.hasFile()) {
        SocketFiles.Bound old = bound;
        bound = driver.socketFiles.listenAgain(old);
        driver.sockets.close(old.socket());
        watch();
      }
    } catch (IOException e) {
      driver.host.reportRefusal(
          Counter.ACCEPT_PAUSES,
          "new connections for a moment",
          "the socket %s has been removed, and cannot be made again yet (%s)"
              .formatted(bound.file(), e));
    }
  }

  private void accept() {
    try {
      SocketChannel socket;
      for (int i = 0;
          i < ACCEPT_BUDGET
              && bound.socket().isOpen()
              && (socket = bound.socket().accept()) != null;
          i++) {
        new Newcomer(socket).readPreface();
      }
    } catch (IOException e) {
      driver.host.reportRefusal(
          Counter.ACCEPT_PAUSES,
          "new connections for a moment",
          e.getMessage() + ". If descriptors have run out, raise ulimit -n.");
      setInterest(0);
      pausedUntilNanos = driver.host.nowNanos() + PAUSE_NANOS;
    }
  }

  private void setInterest(int operations) {
    requireNonNull(key).interestOps(operations);
    driver.sockets.onChanged();
  }

  private final class Newcomer {
    private final SocketChannel socket;
    private final ByteBuffer bytes = ByteBuffer.allocate(Preface.BYTES);
    private final long deadlineNanos =
        driver.host.nowNanos() + driver.host.context().handshakeTimeout().toNanos();
    private @Nullable SelectionKey watched;

    Newcomer(SocketChannel socket) {
      this.socket = socket;
    }

    void readPreface() {
      try {
        socket.configureBlocking(false);
        if (socket.read(bytes) < 0) {
          waiting.remove(this);
          discard();
        } else if (!bytes.hasRemaining()) {
          handOver(Preface.decode(bytes.flip()));
        } else if (waiting.add(this)) {
          watched = driver.sockets.watch(socket, SelectionKey.OP_READ, this::readPreface);
        }
      } catch (ProtocolException e) {
        turnAway(Counter.STRANGERS_REFUSED, String.valueOf(e.getMessage()));
      } catch (IOException e) {
        waiting.remove(this);
        discard();
      }
    }

    void turnAway(Counter counter, String cause) {
      driver.host.reportRefusal(counter, "a process on this host", cause);
      waiting.remove(this);
      discard();
    }

    void discard() {
      driver.sockets.close(socket);
    }

    /**
     * The key is not cancelled, since this worker may be the one to watch the socket again, and
     * that could not be done until the next select.
     */
    private void handOver(Preface preface) throws ProtocolException {
      if (!driver.local.contains(preface.source())) {
        throw new ProtocolException("it claims another host's address");
      }
      waiting.remove(this);
      if (watched != null) {
        watched.interestOps(0).attach(null);
      }
      InetSocketAddress local =
          address().getAddress().isAnyLocalAddress()
              ? new InetSocketAddress(preface.source(), address().getPort())
              : address();
      lastPort = lastPort % 0xFFFF + 1;
      driver.host.accept(
          preface.workerHint(),
          new Request(
              driver, socket, preface, local, new InetSocketAddress(preface.source(), lastPort)));
    }
  }

  private record Request(
      ShmDriver listening,
      SocketChannel socket,
      Preface preface,
      InetSocketAddress local,
      InetSocketAddress remote)
      implements Incoming {
    @Override
    public Link open(Driver chosen, LinkHandler handler) throws IOException {
      return LinkSetUp.accept((ShmDriver) chosen, socket, preface, local, remote, handler);
    }

    @Override
    public void discard() {
      listening.sockets.close(socket);
    }
  }
}
