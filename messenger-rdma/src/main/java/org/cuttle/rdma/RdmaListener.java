package org.cuttle.rdma;

import java.io.IOException;
import java.net.InetSocketAddress;
import org.cuttle.rdma.verbs.Verbs;
import org.jspecify.annotations.Nullable;

/** A listening id. If its device is removed, it binds again once the device is back. */
final class RdmaListener implements RdmaDriver.EventHandler {
  private static final int BACKLOG = 1024;
  private static final long REBIND_NANOS = 1_000_000_000;

  private final RdmaDriver driver;
  private InetSocketAddress address;
  private Verbs.@Nullable Id id;
  private long rebindNanos = Long.MAX_VALUE;

  RdmaListener(RdmaDriver driver, InetSocketAddress wanted) {
    this.driver = driver;
    this.address = wanted;
  }

  /** Registers the memory too, so that a low lock limit shows now and not with the first peer. */
  InetSocketAddress bind() throws IOException {
    Verbs.Id made = driver.newId();
    try {
      if (!made.bind(address)) {
        throw driver.transport.noDeviceFor(address.getAddress());
      }
      Verbs.Device device = made.device();
      if (device != null) {
        RdmaTransport.checkPort(made, device);
        driver.registrationOf(device);
      }
      made.listen(BACKLOG);
    } catch (IOException e) {
      driver.destroy(made);
      throw e;
    }
    id = made;
    driver.route(made, this);
    address = made.localAddress();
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
    if (id != null) {
      driver.destroy(id);
      id = null;
    }
  }
}
