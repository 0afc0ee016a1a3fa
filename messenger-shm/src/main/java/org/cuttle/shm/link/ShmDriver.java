package org.cuttle.shm.link;

import java.io.IOException;
import java.net.BindException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.cuttle.transport.Driver;
import org.cuttle.transport.DriverHost;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.Waiter;

/**
 * Runs one worker's shared-memory links and listeners. Links that have been busy lately are
 * <i>polled</i>: each pass of the worker looks at their rings, so their peers need no system call
 * to send. The other links have asked their peers to wake them through their sockets, and add
 * nothing to the cost of a pass. Only that worker may use it.
 */
final class ShmDriver implements Driver {
  /** How often the sockets are asked for new and dead peers while every link is polled. */
  private static final long SELECT_INTERVAL_NANOS = 1_000_000;

  /** How often they are asked while some link waits for a wake-up, and the worker is awake. */
  private static final long WAKE_UP_INTERVAL_NANOS = 20_000;

  /** A link that has been idle for this long is no longer polled. */
  private static final long POLL_FOR_NANOS = 2_000_000;

  final TransportContext context;
  final DriverHost host;
  final ShmDirectory directory;
  final SocketFiles socketFiles;
  final LocalAddresses local;
  final Sockets sockets = new Sockets();
  final LargeRings largeRings;
  final ByteBuffer wakeUpByte = ByteBuffer.allocateDirect(1);

  private final List<ShmListener> listeners = new ArrayList<>();
  private final List<ShmLink> polled = new ArrayList<>();
  private int links;
  private long selectedAtNanos;

  ShmDriver(
      TransportContext context, DriverHost host, SocketFiles socketFiles, LocalAddresses local)
      throws IOException {
    this.context = context;
    this.host = host;
    this.directory = socketFiles.directory;
    this.socketFiles = socketFiles;
    this.local = local;
    this.largeRings = new LargeRings(host, directory);
  }

  @Override
  public InetSocketAddress listen(InetSocketAddress address) throws IOException {
    if (!local.contains(address.getAddress())) {
      throw new BindException("Cannot assign requested address");
    }
    listeners.add(ShmListener.start(this, socketFiles.listen(address)));
    return listeners.getLast().address();
  }

  @Override
  public void stopListening(InetSocketAddress bound) {
    ShmListener listener =
        listeners.stream().filter(each -> each.address().equals(bound)).findFirst().orElseThrow();
    listeners.remove(listener);
    listener.close();
  }

  @Override
  public Link dial(InetSocketAddress remote, int workerHint, LinkHandler handler)
      throws IOException {
    if (!local.contains(remote.getAddress())) {
      throw new ConnectException("it is on another host, which shared memory cannot reach");
    }
    return LinkSetUp.dial(this, remote, workerHint, handler);
  }

  @Override
  public int poll(long nowNanos) {
    int work = 0;
    for (int i = polled.size() - 1; i >= 0; i--) {
      ShmLink link = polled.get(i);
      if (link.poll()) {
        work++;

      } else if (link.isClosed()
          || (nowNanos - link.busyAtNanos > POLL_FOR_NANOS && link.tryToSleep())) {
        stopPolling(i);
      }
    }
    long intervalNanos = polled.size() >= links ? SELECT_INTERVAL_NANOS : WAKE_UP_INTERVAL_NANOS;
    if (sockets.hasFound() || nowNanos - selectedAtNanos >= intervalNanos) {
      selectedAtNanos = nowNanos;
      work += sockets.serve();
      for (int i = 0; i < listeners.size(); i++) {
        listeners.get(i).tick(nowNanos);
      }
      largeRings.tick(nowNanos);
    }
    return work;
  }

  @Override
  public long prepareToSleep(long nowNanos) {
    for (int i = polled.size() - 1; i >= 0; i--) {
      if (!polled.get(i).tryToSleep()) {
        return 0;
      }
      stopPolling(i);
    }
    long dueNanos = largeRings.nextTickNanos();
    for (int i = 0; i < listeners.size(); i++) {
      dueNanos = Math.min(dueNanos, listeners.get(i).nextTickNanos());
    }
    return sockets.hasFound() ? 0 : Math.max(0, dueNanos - nowNanos);
  }

  @Override
  public Waiter waiter() {
    return sockets;
  }

  @Override
  public void close() {
    sockets.close();
  }

  void addLinks(int change) {
    links += change;
    assert links >= 0;
  }

  void startPolling(ShmLink link) {
    link.isPolled = true;
    polled.add(link);
  }

  private void stopPolling(int index) {
    polled.get(index).isPolled = false;
    polled.set(index, polled.getLast());
    polled.removeLast();
  }
}
