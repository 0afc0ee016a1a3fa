package org.cuttle.transport.memory;

import static java.util.Objects.requireNonNull;

import java.io.EOFException;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import org.cuttle.transport.Driver;
import org.cuttle.transport.DriverHost;
import org.cuttle.transport.Endpoint;
import org.cuttle.transport.Incoming;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.Pieces;
import org.cuttle.transport.Waiter;
import org.jspecify.annotations.Nullable;

/**
 * Runs one worker's in-memory links and groups. When one end of a link writes, reads or closes, it
 * <i>touches</i> the other end, which puts that end in its driver's queue to be polled. Only its
 * worker may call the driver, but any worker may touch a link.
 */
final class MemoryDriver implements Driver {
  private static final int BUDGET = 64;

  private final InMemoryNetwork network;
  private final DriverHost host;
  private final Queue<End> touched = new ConcurrentLinkedQueue<>();

  private final List<MemoryEndpoint> endpoints = new ArrayList<>();

  MemoryDriver(InMemoryNetwork network, DriverHost host) {
    this.network = network;
    this.host = host;
  }

  @Override
  public InetSocketAddress listen(InetSocketAddress address) throws IOException {
    return network.bind(address, host);
  }

  @Override
  public void stopListening(InetSocketAddress bound) {
    network.unbind(bound);
  }

  @Override
  public Link dial(InetSocketAddress remote, int workerHint, LinkHandler handler)
      throws IOException {
    DriverHost listener = network.listenerAt(remote);
    Pipe there = new Pipe(network.pipeBytes());
    Pipe back = new Pipe(network.pipeBytes());
    End near = new End(back, there, remote);
    End far = new End(there, back, new InetSocketAddress(remote.getAddress(), 0));
    near.other = far;
    far.other = near;
    near.open(this, handler);
    listener.accept(workerHint, far);
    return near;
  }

  @Override
  public Endpoint join(InetSocketAddress group, InetAddress source, Endpoint.Handler handler) {
    endpoints.removeIf(MemoryEndpoint::hasLeft);
    endpoints.add(new MemoryEndpoint(network.group(group), host, handler));
    host.wake();
    return endpoints.getLast();
  }

  @Override
  public int poll(long nowNanos) {
    int count = 0;
    for (int i = 0; i < endpoints.size(); i++) {
      count += endpoints.get(i).poll();
    }
    for (End end; count < BUDGET && (end = touched.poll()) != null; count++) {
      end.poll();
    }
    return count;
  }

  @Override
  public long prepareToSleep(long nowNanos) {
    return touched.isEmpty() ? Long.MAX_VALUE : 0;
  }

  @Override
  public @Nullable Waiter waiter() {
    return null;
  }

  @Override
  public void close() {
    touched.clear();
  }

  private static final class End implements Link, Incoming {
    private final Pipe in;
    private final Pipe out;
    private final InetSocketAddress remote;
    private final AtomicBoolean queued = new AtomicBoolean();
    private @Nullable End other;
    private volatile @Nullable MemoryDriver driver;
    private @Nullable LinkHandler handler;
    private boolean announced;
    private boolean blocked;

    End(Pipe in, Pipe out, InetSocketAddress remote) {
      this.in = in;
      this.out = out;
      this.remote = remote;
    }

    @Override
    public Link open(Driver driver, LinkHandler handler) {
      this.handler = handler;
      this.driver = (MemoryDriver) driver;
      touch();
      return this;
    }

    @Override
    public void discard() {
      close();
    }

    @Override
    public void write(Pieces pieces) {
      int before = pieces.count();
      int firstLength = pieces.length(0);
      out.write(pieces);
      blocked = pieces.count() > 0;
      if (pieces.count() != before || pieces.length(0) != firstLength) {
        requireNonNull(other).touch();
      }
    }

    @Override
    public InetSocketAddress remoteAddress() {
      return remote;
    }

    @Override
    public void close() {
      handler = null;
      in.close();
      out.close();
      requireNonNull(other).touch();
    }

    private void touch() {
      MemoryDriver owner = driver;
      if (owner != null && queued.compareAndSet(false, true)) {
        owner.touched.add(this);
        owner.host.wake();
      }
    }

    private void poll() {
      queued.set(false);
      if (handler != null && !announced) {
        announced = true;
        handler.onOpen();
      }
      if (handler != null && blocked) {
        blocked = false;
        handler.onWritable();
      }
      if (handler != null) {
        read(handler, requireNonNull(driver).host.readBuffer());
      }
    }

    private void read(LinkHandler handler, ByteBuffer buffer) {
      int length = in.read(buffer);
      if (length < 0) {
        handler.onFailure(new EOFException("the peer closed the link"));
      } else if (length > 0) {
        touch();
        requireNonNull(other).touch();
        handler.onBytes(buffer, 0, length);
      }
    }
  }
}
