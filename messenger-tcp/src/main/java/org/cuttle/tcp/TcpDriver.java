package org.cuttle.tcp;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.function.Consumer;
import org.cuttle.transport.Driver;
import org.cuttle.transport.DriverHost;
import org.cuttle.transport.Endpoint;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.Pieces;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.Waiter;
import org.jspecify.annotations.Nullable;

/** One worker's selector and sockets. */
final class TcpDriver implements Driver, Waiter {
  /** While one link has all the traffic it is read directly, and the rest are asked this often. */
  private static final long SELECT_INTERVAL_NANOS = 100_000;

  /** A link that stays hot leaves the selector, so that arriving bytes have no waiter to notify. */
  private static final int UNWATCH_AFTER_READS = 32;

  /** An empty read takes the socket's lock from whoever is delivering to it, so they are spaced. */
  private static final long HOT_READ_INTERVAL_NANOS = 900;

  /** Sockets for one pass. Their answers then leave while their state is still in cache. */
  private static final int READY_BUDGET = 4;

  /**
   * When passes are long and thousands of sockets are ready, that budget would leave the last of
   * them unread until their peers were taken for silent. So sockets that have waited this long are
   * served in larger batches.
   */
  private static final long LATE_NANOS = 20_000_000;

  private static final int LATE_READY_BUDGET = 256;

  final TransportContext context;
  final DriverHost host;
  final Selector selector;

  /** Room for the buffers of one gathering or scattering call. */
  final ByteBuffer[] vector = new ByteBuffer[Pieces.CAPACITY];

  private final List<TcpListener> listeners = new ArrayList<>();

  private final Queue<SelectionKey> ready = new ArrayDeque<>();
  private final Consumer<SelectionKey> collect = ready::add;

  private @Nullable TcpLink hot;
  private int hotReads;
  private long nextHotReadNanos;

  private int links;
  private boolean justAwoke;
  private long nextSelectNanos;
  private long selectedAtNanos;

  TcpDriver(TransportContext context, DriverHost host) throws IOException {
    this.context = context;
    this.host = host;
    this.selector = Selector.open();
  }

  @Override
  public InetSocketAddress listen(InetSocketAddress address) throws IOException {
    TcpListener listener = new TcpListener(this, address);

    listeners.add(listener);
    return listener.address();
  }

  @Override
  public void stopListening(InetSocketAddress bound) {
    TcpListener listener =
        listeners.stream().filter(each -> each.address().equals(bound)).findFirst().orElseThrow();
    listeners.remove(listener);
    listener.close();
  }

  @Override
  public Link dial(InetSocketAddress remote, int workerHint, LinkHandler handler)
      throws IOException {
    return TcpLink.dial(this, remote, workerHint, handler);
  }

  @Override
  public Endpoint join(InetSocketAddress group, InetAddress source, Endpoint.Handler handler)
      throws IOException {
    return new UdpEndpoint(this, group, source, handler);
  }

  @Override
  public int poll(long nowNanos) {
    if (ready.isEmpty() && !justAwoke) {
      if (nowNanos < nextSelectNanos && (hot != null || links == 0)) {
        return hot == null ? 0 : readHot(hot);
      }
      select(0);
      selectedAtNanos = nowNanos;
    } else if (justAwoke) {
      selectedAtNanos = nowNanos;
    }
    justAwoke = false;
    nextSelectNanos = nowNanos + SELECT_INTERVAL_NANOS;
    int count =
        Math.min(
            ready.size(),
            nowNanos - selectedAtNanos < LATE_NANOS ? READY_BUDGET : LATE_READY_BUDGET);
    for (int i = 0; i < count; i++) {
      SelectionKey key = ready.remove();
      if (key.isValid()) {
        ((Selectable) key.attachment()).onReady(key.readyOps());
      }
    }
    for (int i = 0; i < listeners.size(); i++) {
      listeners.get(i).tick(nowNanos);
    }
    return count == 0 && hot != null && hotReads >= UNWATCH_AFTER_READS ? readHot(hot) : count;
  }

  @Override
  public long prepareToSleep(long nowNanos) {
    cool();
    long nanos = ready.isEmpty() ? Long.MAX_VALUE : 0;
    for (int i = 0; i < listeners.size(); i++) {
      nanos = Math.min(nanos, listeners.get(i).nextTickNanos() - nowNanos);
    }
    return Math.max(0, nanos);
  }

  @Override
  public Waiter waiter() {
    return this;
  }

  @Override
  public void await(long timeoutNanos) {
    select(Math.ceilDiv(timeoutNanos, 1_000_000));
    justAwoke = true;
  }

  @Override
  public void wake() {
    selector.wakeup();
  }

  @Override
  public boolean allowsHelperThread() {
    return false;
  }

  @Override
  public void close() {
    closeQuietly(selector);
  }

  void onLinkOpened() {
    links++;
  }

  /** A link that waits to write, or has closed, needs the selector to run. */
  void needSelector() {
    cool();
    nextSelectNanos = 0;
  }

  void onLinkClosed() {
    links--;
    needSelector();
  }

  static void closeQuietly(java.io.Closeable closeable) {
    try {
      closeable.close();
    } catch (IOException e) {
      // The descriptor is gone either way, and no data is at stake.
    }
  }

  private int readHot(TcpLink link) {

    if (host.nowNanos() < nextHotReadNanos) {
      return 0;
    }
    if (!link.read()) {
      nextHotReadNanos = host.nowNanos() + HOT_READ_INTERVAL_NANOS;

      return 0;
    }
    if (hot == link && hotReads < UNWATCH_AFTER_READS && ++hotReads == UNWATCH_AFTER_READS) {
      link.watchReads(false);
    }
    return 1;
  }

  private void cool() {
    if (hot != null && hotReads == UNWATCH_AFTER_READS) {
      hot.watchReads(true);
    }
    hot = null;
    hotReads = 0;
  }

  private void select(long timeoutMillis) {
    try {
      if (timeoutMillis == 0) {
        selector.selectNow(collect);
      } else {
        selector.select(collect, timeoutMillis);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    if (!ready.isEmpty()) {
      boolean alone = ready.size() == 1 && hotReads < UNWATCH_AFTER_READS;
      TcpLink only = alone && ready.element().attachment() instanceof TcpLink link ? link : null;
      if (only != hot) {
        cool();
        hot = only;
      }
    }
  }
}
