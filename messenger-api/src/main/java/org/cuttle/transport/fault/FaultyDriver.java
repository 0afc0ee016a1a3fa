package org.cuttle.transport.fault;

import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.Driver;
import org.cuttle.transport.DriverHost;
import org.cuttle.transport.Endpoint;
import org.cuttle.transport.Incoming;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.Transport;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.TransportMemory;
import org.cuttle.transport.Waiter;
import org.jspecify.annotations.Nullable;

/**
 * Wraps a driver, so that each of its links is a {@link FaultyLink}. Each poll also delivers the
 * delayed bytes that are now due. Only its worker may use it.
 */
final class FaultyDriver implements Driver {
  final Faults faults;
  final DriverHost host;
  private final Driver driver;
  private final List<FaultyLink> links = new ArrayList<>();

  @SuppressWarnings("NullAway") // The host stores this reference, and uses it only later.
  FaultyDriver(Faults faults, Transport transport, DriverHost host) throws IOException {
    this.faults = faults;
    this.host = host;
    this.driver = transport.newDriver(new Host());
  }

  @Override
  public InetSocketAddress listen(InetSocketAddress address) throws IOException {
    return driver.listen(address);
  }

  @Override
  public void stopListening(InetSocketAddress bound) {
    driver.stopListening(bound);
  }

  @Override
  public Link dial(InetSocketAddress remote, int workerHint, LinkHandler handler)
      throws IOException {
    if (faults.isRefusing()) {
      throw new ConnectException("refused by an injected fault");
    }
    FaultyLink link = new FaultyLink(this, handler);
    return track(link, driver.dial(remote, workerHint, link));
  }

  @Override
  public Endpoint join(InetSocketAddress group, InetAddress source, Endpoint.Handler handler)
      throws IOException {
    return driver.join(group, source, handler);
  }

  @Override
  public int poll(long nowNanos) {
    int work = driver.poll(nowNanos);
    for (int i = 0; i < links.size(); i++) {
      work += links.get(i).poll(nowNanos);
    }
    links.removeIf(FaultyLink::isClosed);
    return work;
  }

  @Override
  public void endPass() {
    driver.endPass();
  }

  @Override
  public long prepareToSleep(long nowNanos) {
    long nanos = driver.prepareToSleep(nowNanos);
    for (FaultyLink link : links) {
      nanos = Math.min(nanos, Math.max(0, link.nextDueNanos() - nowNanos));
    }
    return nanos;
  }

  @Override
  public @Nullable Waiter waiter() {
    return driver.waiter();
  }

  @Override
  public void close() {
    driver.close();
  }

  private Link track(FaultyLink wrapper, Link link) {
    wrapper.bind(link);
    links.add(wrapper);
    return wrapper;
  }

  private record FaultyIncoming(Incoming incoming) implements Incoming {
    @Override
    public Link open(Driver chosen, LinkHandler handler) throws IOException {
      FaultyDriver faulty = (FaultyDriver) chosen;
      FaultyLink link = new FaultyLink(faulty, handler);
      return faulty.track(link, incoming.open(faulty.driver, link));
    }

    @Override
    public void discard() {
      incoming.discard();
    }
  }

  private final class Host implements DriverHost {
    @Override
    public long nowNanos() {
      return host.nowNanos();
    }

    @Override
    public TransportContext context() {
      return host.context();
    }

    @Override
    public void wake() {
      host.wake();
    }

    @Override
    public ByteBuffer readBuffer() {
      return host.readBuffer();
    }

    @Override
    public @Nullable TransportMemory allocate(int bytes) {
      return host.allocate(bytes);
    }

    @Override
    public boolean tryCharge(int bytes) {
      return host.tryCharge(bytes);
    }

    @Override
    public void refund(int bytes) {
      host.refund(bytes);
    }

    @Override
    public void accept(int workerHint, Incoming incoming) {
      if (faults.isRefusing()) {
        incoming.discard();
      } else {
        host.accept(workerHint, new FaultyIncoming(incoming));
      }
    }

    @Override
    public void reportRefusal(Counter counter, String remote, String cause) {
      host.reportRefusal(counter, remote, cause);
    }
  }
}
