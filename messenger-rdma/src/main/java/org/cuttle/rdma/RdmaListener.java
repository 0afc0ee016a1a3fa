package org.cuttle.rdma;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import org.cuttle.rdma.verbs.Verbs;

/**
 * Listens for RDMA links on one address. If the device is removed, the listener binds again once
 * the device is back. Only its worker may use it.
 */
final class RdmaListener implements RdmaDriver.EventHandler {
  private static final int BACKLOG = 1024;
  private static final long REBIND_NANOS = 1_000_000_000;

  private final RdmaDriver driver;
  private final List<Verbs.Id> ids = new ArrayList<>();
  private InetSocketAddress address;
  private long rebindNanos = Long.MAX_VALUE;

  RdmaListener(RdmaDriver driver, InetSocketAddress wanted) {
    this.driver = driver;
    this.address = wanted;
  }

  InetSocketAddress bind() throws IOException {
    try {
      for (InetAddress host : driver.transport.addressesToListenOn(address.getAddress())) {
        address =
            new InetSocketAddress(
                address.getAddress(), listen(new InetSocketAddress(host, address.getPort())));
      }
    } catch (IOException e) {
      close();
      throw e;
    }
    return address;
  }

  @Override
  public void onEvent(Verbs.Event event) {
    close();
    rebindNanos = driver.host.nowNanos() + REBIND_NANOS;
  }

  InetSocketAddress address() {
    return address;
  }

  long rebindNanos() {
    return rebindNanos;
  }

  void tick(long nowNanos) {
    if (nowNanos >= rebindNanos) {
      try {
        bind();
        rebindNanos = Long.MAX_VALUE;
      } catch (IOException stillAway) {
        rebindNanos = nowNanos + REBIND_NANOS;
      }
    }
  }

  void close() {
    ids.forEach(driver::destroy);
    ids.clear();
  }

  /**
   * Returns the port. It registers the Clusters too, so that a low lock limit shows now and not
   * with the first peer.
   */
  private int listen(InetSocketAddress local) throws IOException {
    Verbs.Id id = driver.newId();
    ids.add(id);
    if (!id.bind(local)) {
      throw driver.transport.noDeviceFor(local.getAddress());
    }
    Verbs.Device device = id.device();
    if (device != null && local.getAddress().equals(address.getAddress())) {
      RdmaTransport.checkDevice(id, device);
      if (rebindNanos
          == Long
              .MAX_VALUE) { // On a rebind the worker is running, so that is left to the background.
        var _ = driver.queuesOf(device).register();
      }
    }
    id.listen(BACKLOG);
    driver.route(id, this);
    return id.localAddress().getPort();
  }
}
