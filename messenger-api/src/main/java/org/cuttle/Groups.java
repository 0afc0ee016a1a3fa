package org.cuttle;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.cuttle.transport.Driver;

/** A messenger's memberships, one for each group however many subscribers it has. Any thread. */
final class Groups {
  /** Each can take one of the descriptors that a worker sleeps on. */
  static final int MAX_GROUPS = 32;

  private final Engine engine;
  private final Map<String, Membership> memberships = new HashMap<>();

  Groups(Engine engine) {
    this.engine = engine;
  }

  Group join(Address address, Subscriber subscriber) throws IOException, InterruptedException {
    engine.checkMayBlock();
    InetAddress host = address.literal();
    if (host == null || !host.isMulticastAddress() || address.port() == 0) {
      throw new IllegalArgumentException(
          address
              + " is not a group. Give a multicast address and a port, such as udp://239.1.2.3:7000.");
    }
    String scheme = engine.transports.servingGroup(address);
    engine.transports.mayWork(scheme);
    Group group = add(address, scheme, new InetSocketAddress(host, address.port()), subscriber);
    try {
      group.membership.firstJoin.get(engine.settings.handshakeNanos, TimeUnit.NANOSECONDS);
      return group;
    } catch (ExecutionException | TimeoutException e) {
      group.close();
      throw new IOException(
          "Cannot join "
              + address
              + ": "
              + (e.getCause() == null ? "no answer in time" : e.getCause().getMessage()),
          e.getCause());
    } catch (InterruptedException e) {
      group.close();
      throw e;
    }
  }

  synchronized void leave(Group group) {
    Membership membership = group.membership;
    membership.reception.remove(group);
    if (!membership.reception.hasSubscribers()) {
      memberships.values().remove(membership);
      membership.requestEnd();
    }
  }

  synchronized void leaveAll() {
    memberships.values().forEach(Membership::requestEnd);
    memberships.clear();
  }

  private synchronized Group add(
      Address address, String scheme, InetSocketAddress socket, Subscriber subscriber) {
    engine.checkOpen();
    String key = scheme + " " + address.endpoint();
    Membership membership = memberships.get(key);
    if (membership == null) {
      if (memberships.size() == MAX_GROUPS) {
        throw new IllegalStateException(
            "Cannot join " + address + ": a messenger may be in " + MAX_GROUPS + " groups");
      }
      membership = new Membership(engine.stationFor(Driver.ANY_WORKER), address, scheme, socket);
      memberships.put(key, membership);
      membership.station.worker.post(membership::start);
    }
    Group group = new Group(membership, subscriber);
    membership.reception.add(group);
    return group;
  }
}
