package org.cuttle.rdma;

import java.io.IOException;
import java.net.InetAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.Driver;
import org.cuttle.transport.DriverHost;
import org.cuttle.transport.Transport;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.TransportUnavailableException;

/** What a messenger's RDMA drivers share: its Clusters' registrations. Any thread. */
final class RdmaTransport implements Transport {
  /** The two Clusters as one device knows them. Neither can be reached from outside. */
  static final class Registration {
    final Verbs.Device device;
    final Verbs.Domain domain;
    final Verbs.Region receive;
    final Verbs.Region send;
    final BulkKeys bulk;
    private int users;

    Registration(
        Verbs.Device device, Verbs.Domain domain, Verbs.Region receive, Verbs.Region send) {
      this.device = device;
      this.domain = domain;
      this.receive = receive;
      this.send = send;
      this.bulk = new BulkKeys(domain);
    }
  }

  final Verbs verbs;
  final TransportContext context;

  /** The receive chunks of each worker, for all its devices together. */
  private final int receiveChunksPerWorker;

  private final Map<Verbs.Device, Registration> registrations = new HashMap<>();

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

  synchronized Registration acquire(Verbs.Device device) throws IOException {
    Registration registration = registrations.get(device);
    if (registration == null) {
      registration = register(device);
      registrations.put(device, registration);
    }
    registration.users++;
    return registration;
  }

  synchronized void release(Registration registration) {
    if (--registration.users == 0) {
      registrations.remove(registration.device);
      registration.bulk.close();
      registration.send.deregister();
      registration.receive.deregister();
      registration.domain.close();
    }
  }

  /** A port that is down keeps its address, and links on it would only time out. */
  static void checkPort(Verbs.Id id, Verbs.Device device) throws IOException {
    if (!id.isPortUp()) {
      throw new TransportUnavailableException(
          "the port of "
              + device.name()
              + " is down. Check its cable and its switch, and that its interface is up (rdma link, ip link).");
    }
  }

  /** Says that {@code address} is no use for RDMA, and which addresses are. */
  TransportUnavailableException noDeviceFor(InetAddress address) {
    List<String> usable =
        verbs.usableAddresses().stream().map(InetAddress::getHostAddress).toList();
    return new TransportUnavailableException(
        "no RDMA device serves "
            + address.getHostAddress()
            + (usable.isEmpty()
                ? ", or any address here. Bring a device's port up and give it an IP address."
                : ". These local addresses have one: " + String.join(", ", usable) + "."));
  }

  private Registration register(Verbs.Device device) throws IOException {
    Verbs.Domain domain = device.openDomain();
    Verbs.Region receive = null;
    try {
      receive = domain.register(context.memory().receive().segment(), Verbs.Access.WRITE);
      Verbs.Region send = domain.register(context.memory().send().segment(), Verbs.Access.READ);
      return new Registration(device, domain, receive, send);
    } catch (IOException e) {
      if (receive != null) {
        receive.deregister();
      }
      domain.close();
      throw e;
    }
  }
}
