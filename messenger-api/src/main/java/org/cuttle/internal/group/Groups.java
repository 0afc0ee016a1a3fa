package org.cuttle.internal.group;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.cuttle.Address;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.WorkerContext;
import org.cuttle.internal.settings.Addresses;

/**
 * The groups that a messenger is in. It keeps one {@link Membership} for each group, however many
 * subscribers the group has in this messenger. Any thread may call it.
 */
public final class Groups {
  /**
   * The most groups that a messenger may be in. Each group can take one of the file descriptors
   * that a worker sleeps on.
   */
  public static final int MAX_GROUPS = 32;

  private final MessengerContext messenger;
  private final List<WorkerContext> workers;
  private final Map<String, Membership> byAddress = new HashMap<>();
  private final Map<Subscription, Membership> bySubscription = new HashMap<>();

  public Groups(MessengerContext messenger, List<WorkerContext> workers) {
    this.messenger = messenger;
    this.workers = workers;
  }

  /** Starts to join a group. {@link #start} must follow. */
  public Subscription subscribe(Address address) {
    InetAddress host = Addresses.literal(address);
    if (host == null || !host.isMulticastAddress() || address.port() == 0) {
      throw new IllegalArgumentException(
          address
              + " is not a group. Give a multicast address and a port, such as udp://239.1.2.3:7000.");
    }
    String scheme = messenger.transports().servingGroup(address);
    messenger
        .transports()
        .mayWork(scheme); // Opening it can be slow, so that is kept off the workers.
    return add(address, scheme, new InetSocketAddress(host, address.port()));
  }

  /** Runs {@code callback} for each datagram from now on, and waits until the group is joined. */
  public void start(Subscription subscription, Runnable callback)
      throws IOException, InterruptedException {
    subscription.deliverTo(callback);
    try {
      membershipOf(subscription).awaitFirstJoin();
    } catch (IOException | InterruptedException e) {
      subscription.close();
      throw e;
    }
  }

  public synchronized Membership membershipOf(Subscription open) {
    return requireNonNull(bySubscription.get(open));
  }

  public synchronized void leaveAll() {
    byAddress.values().forEach(Membership::requestEnd);
    byAddress.clear();
  }

  private synchronized void leave(Subscription subscription) {
    Membership membership = requireNonNull(bySubscription.remove(subscription));
    if (membership.receiver().remove(subscription)) {
      byAddress.values().remove(membership);
      membership.requestEnd();
    }
  }

  private synchronized Subscription add(Address address, String scheme, InetSocketAddress socket) {
    messenger.workers().checkOpen();
    String key = scheme + " " + Addresses.key(address);
    Membership membership = byAddress.get(key);
    if (membership == null) {
      if (byAddress.size() == MAX_GROUPS) {
        throw new IllegalStateException(
            "Cannot join " + address + ": a messenger may be in " + MAX_GROUPS + " groups");
      }
      WorkerContext context = workers.get(messenger.workers().next(1));
      membership = new Membership(messenger, context, address, scheme, socket);
      byAddress.put(key, membership);
      context.worker().post(membership::start);
    }
    Subscription subscription = membership.subscribe(this::leave);
    bySubscription.put(subscription, membership);
    return subscription;
  }
}
