package org.cuttle.tcp;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalInt;
import org.cuttle.tcp.socket.Poller;
import org.cuttle.transport.Driver;
import org.cuttle.transport.DriverHost;
import org.cuttle.transport.Endpoint;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.Waiter;
import org.jspecify.annotations.Nullable;

/**
 * Runs one worker's TCP links, listeners and multicast endpoints. Sockets are served in the order
 * in which they became ready. Only that worker may use it.
 */
final class TcpDriver implements Driver {
  /** With no more than one link, the listeners are asked for new connections only this often. */
  private static final long SELECT_INTERVAL_NANOS = 100_000;

  /**
   * A lone link leaves the poller after this many direct reads, so that its bytes have no waiter to
   * notify.
   */
  private static final int UNWATCH_AFTER_READS = 32;

  /** An empty read takes the socket's lock from whoever is delivering to it, so they are spaced. */
  private static final long DIRECT_READ_INTERVAL_NANOS = 900;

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
  final Poller poller;
  private final List<TcpListener> listeners = new ArrayList<>();

  /** Links and multicast endpoints. */
  private int users;

  /**
   * The one link that there is, while it is read without asking the poller. That saves a system
   * call for each message, and delays no other link since there is none.
   */
  private @Nullable TcpLink lone;

  private int directReads;
  private long nextDirectReadNanos;
  private long nextSelectNanos;
  private long selectedAtNanos;

  TcpDriver(TransportContext context, DriverHost host, Poller poller) {
    this.context = context;
    this.host = host;
    this.poller = poller;
  }

  @Override
  public InetSocketAddress listen(InetSocketAddress address) throws IOException {
    listeners.add(TcpListener.open(this, address));
    return listeners.getLast().address();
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
    return TcpLink.start(
        this,
        poller.connect(remote, context.sourceAddress(), context.trafficClass()),
        OptionalInt.of(workerHint),
        handler);
  }

  @Override
  public Endpoint join(InetSocketAddress group, InetAddress source, Endpoint.Handler handler)
      throws IOException {
    return UdpEndpoint.join(this, group, source, handler);
  }

  @Override
  public int poll(long nowNanos) {
    if (poller.readyCount() == 0) {
      if (nowNanos < nextSelectNanos && (lone != null || users == 0)) {
        return readDirectly();
      }
      poller.select();
      selectedAtNanos = nowNanos;
    } else if (nextSelectNanos == 0) {
      selectedAtNanos = nowNanos; // They were found while the worker slept.
    }
    nextSelectNanos = nowNanos + SELECT_INTERVAL_NANOS;
    int count =
        Math.min(
            poller.readyCount(),
            nowNanos - selectedAtNanos < LATE_NANOS ? READY_BUDGET : LATE_READY_BUDGET);
    for (int i = 0; i < count; i++) {
      poller.serveNext();
    }
    for (int i = 0; i < listeners.size(); i++) {
      listeners.get(i).tick(nowNanos);
    }
    return count == 0 && directReads == UNWATCH_AFTER_READS ? readDirectly() : count;
  }

  @Override
  public long prepareToSleep(long nowNanos) {
    needPoller();
    long nanos = poller.readyCount() == 0 ? Long.MAX_VALUE : 0;
    for (int i = 0; i < listeners.size(); i++) {
      nanos = Math.min(nanos, listeners.get(i).nextTickNanos() - nowNanos);
    }
    return Math.max(0, nanos);
  }

  @Override
  public Waiter waiter() {
    return poller;
  }

  @Override
  public void close() {
    poller.close();
  }

  void addUsers(int change) {
    users += change;
    assert users >= 0;
    needPoller();
  }

  /** The poller has found a link readable, and it is not waiting to write. */
  void onRead(TcpLink link) {
    if (users == 1 && lone != link) {
      lone = link;
    }
  }

  /** Goes back to asking the poller about everything, starting with the next pass. */
  void needPoller() {
    if (lone != null && directReads == UNWATCH_AFTER_READS) {
      lone.watchReads(true);
    }
    lone = null;
    directReads = 0;
    nextSelectNanos = 0;
  }

  private int readDirectly() {
    TcpLink link = lone;
    if (link == null || host.nowNanos() < nextDirectReadNanos) {
      return 0;
    }
    if (!link.read()) {
      nextDirectReadNanos = host.nowNanos() + DIRECT_READ_INTERVAL_NANOS;
      return 0;
    }
    if (lone == link && directReads < UNWATCH_AFTER_READS && ++directReads == UNWATCH_AFTER_READS) {
      link.watchReads(false);
    }
    return 1;
  }
}
