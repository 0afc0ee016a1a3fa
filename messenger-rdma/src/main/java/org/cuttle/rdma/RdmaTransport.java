package org.cuttle.rdma;

import java.io.IOException;
import java.net.Inet4Address;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.memory.Cluster;
import org.cuttle.rdma.credit.CreditPool;
import org.cuttle.rdma.region.Registrations;
import org.cuttle.rdma.verbs.DeviceKind;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.Driver;
import org.cuttle.transport.DriverHost;
import org.cuttle.transport.Transport;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.TransportUnavailableException;

/**
 * One messenger's RDMA transport. It makes a driver for each worker, and holds what those drivers
 * have in common, such as the memory registrations. Any thread may call it.
 */
final class RdmaTransport implements Transport {
  /**
   * A device tries a packet eight times, so a dead path is noticed well within a handshake's time.
   */
  private static final int ACK_TIMEOUTS_PER_HANDSHAKE = 128;

  final Verbs verbs;
  final TransportContext context;
  final Registrations registrations;
  final long ackTimeoutNanos;

  private final AtomicInteger drivers = new AtomicInteger();

  RdmaTransport(Verbs verbs, TransportContext context, boolean allowsSharedQueues) {
    this.verbs = verbs;
    this.context = context;
    this.registrations = new Registrations(verbs, context, allowsSharedQueues);
    this.ackTimeoutNanos = context.handshakeTimeout().toNanos() / ACK_TIMEOUTS_PER_HANDSHAKE;
  }

  @Override
  public Driver newDriver(DriverHost host) throws IOException {
    return new RdmaDriver(this, host);
  }

  /** A link-local address is no use to a peer, which cannot know its scope. */
  @Override
  public List<InetAddress> deviceAddresses() {
    List<InetAddress> addresses = new ArrayList<>();
    for (Verbs.DeviceInfo device : verbs.devices()) {
      Set<Class<?>> versions = new HashSet<>();
      for (InetAddress address : device.addresses()) {
        if (device.kind() == DeviceKind.SUPPORTED
            && !address.isLinkLocalAddress()
            && versions.add(address.getClass())) {
          addresses.add(address);
        }
      }
    }
    return addresses;
  }

  /** Deals out the receive Cluster in whole floors, so that none is lost to rounding. */
  int nextClusterPart(int readBufferBytes) {
    Cluster cluster = context.memory().receive();
    int workers = context.workers();
    int floors =
        (cluster.chunkCount() - workers * (readBufferBytes / cluster.chunkSize()))
            / CreditPool.FLOOR;
    return CreditPool.FLOOR
        * (floors / workers + (drivers.getAndIncrement() < floors % workers ? 1 : 0));
  }

  /**
   * A wildcard would listen on iWARP devices too, so beside one of those it stands for the others'
   * addresses.
   */
  List<InetAddress> addressesToListenOn(InetAddress wanted) throws IOException {
    if (!wanted.isAnyLocalAddress()
        || verbs.devices().stream().allMatch(device -> device.kind() == DeviceKind.SUPPORTED)) {
      return List.of(wanted);
    }
    List<InetAddress> usable =
        verbs.usableAddresses().stream()
            .filter(each -> wanted instanceof Inet6Address || each instanceof Inet4Address)
            .toList();
    if (usable.isEmpty()) {
      throw noDeviceFor(wanted);
    }
    return usable;
  }

  /** A port that is down keeps its address, and links on it would only time out. */
  static void checkDevice(Verbs.Id id, Verbs.Device device) throws IOException {
    if (device.kind() != DeviceKind.SUPPORTED) {
      throw device.kind().refusal(device.name());
    }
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
    String reason = "no RDMA device serves " + address.getHostAddress();
    if (!usable.isEmpty()) {
      return new TransportUnavailableException(
          reason, "These local addresses have one: " + String.join(", ", usable) + ".");
    }
    for (Verbs.DeviceInfo device : verbs.devices()) {
      if (device.kind() != DeviceKind.SUPPORTED) {
        return device.kind().refusal(device.name());
      }
    }
    return new TransportUnavailableException(
        reason + ", or any address here", "Bring a device's port up and give it an IP address.");
  }
}
