package org.cuttle.rdma;

import java.io.IOException;
import java.net.InetAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.cuttle.rdma.region.DeviceRegistration;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.Driver;
import org.cuttle.transport.DriverHost;
import org.cuttle.transport.Transport;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.TransportUnavailableException;

/** What a messenger's RDMA drivers share: its Clusters' registrations. Any thread may call it. */
final class RdmaTransport implements Transport {

  final Verbs verbs;
  final TransportContext context;

  /** The receive chunks of each worker, for all its devices together. */
  private final int receiveChunksPerWorker;

  private final Map<Verbs.Device, DeviceRegistration> registrations = new HashMap<>();
  private final Map<Verbs.Device, Integer> users = new HashMap<>();

  RdmaTransport(Verbs verbs, TransportContext context) {
    this.verbs = verbs;
    this.context = context;
    this.receiveChunksPerWorker = context.memory().receive().available() / context.workers();
  }

  @Override
  public Driver newDriver(DriverHost host) throws IOException {
    return new RdmaDriver(this, host);
  }

  /**
   * A source address ties the messenger to one device. Otherwise each that could be used has a
   * share.
   */
  int receiveChunksPerQueue() {
    return receiveChunksPerWorker
        / (context.sourceAddress() == null ? Math.max(1, verbs.deviceCount()) : 1);
  }

  synchronized DeviceRegistration acquire(Verbs.Device device) throws IOException {
    DeviceRegistration registration = registrations.get(device);
    if (registration == null) {
      registration = DeviceRegistration.open(device, context.memory());
      registrations.put(device, registration);
    }
    users.merge(device, 1, Integer::sum);
    return registration;
  }

  synchronized void release(DeviceRegistration registration) {
    if (users.merge(registration.device(), -1, Integer::sum) == 0) {
      users.remove(registration.device());
      registrations.remove(registration.device());
      registration.close();
    }
  }

  /** A port that is down keeps its address, and links on it would only time out. */
  static void checkPort(Verbs.Id id, Verbs.Device device) throws IOException {
    if (!id.isPortUp()) {
      throw new TransportUnavailableException(
          "the port of " + device.name() + " is down",
          "Check its cable and its switch, and that its interface is up (rdma link, ip link).");
    }
  }

  /** Says that {@code address} is no use for RDMA, and which addresses are. */
  TransportUnavailableException noDeviceFor(InetAddress address) {
    List<String> usable =
        verbs.usableAddresses().stream().map(InetAddress::getHostAddress).toList();
    return new TransportUnavailableException(
        "no RDMA device serves "
            + address.getHostAddress()
            + (usable.isEmpty() ? ", or any address here" : ""),
        usable.isEmpty()
            ? "Bring a device's port up and give it an IP address."
            : "These local addresses have one: " + String.join(", ", usable) + ".");
  }
}
