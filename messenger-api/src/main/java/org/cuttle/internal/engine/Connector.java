package org.cuttle.internal.engine;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.List;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.internal.handshake.Handshakes;
import org.cuttle.internal.lifecycle.ConnectionTable;
import org.cuttle.internal.lifecycle.Lifecycle;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.Transports;
import org.cuttle.internal.settings.ConnectionPolicy;
import org.cuttle.internal.settings.ConnectionPolicy.Preset;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.status.DialTarget;
import org.cuttle.internal.status.DialTarget.Origin;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.Driver;
import org.jspecify.annotations.Nullable;

/** Makes the connections that the application asks for. Any thread may call it. */
public final class Connector {
  private static final Address SELF = new Address(Transports.SELF, "127.0.0.1", 1);

  private final MessengerContext messenger;
  private final ConnectionTable table;
  private final List<EngineWorker> workers;
  private @Nullable Connection self;

  Connector(MessengerContext messenger, ConnectionTable table, List<EngineWorker> workers) {
    this.messenger = messenger;
    this.table = table;
    this.workers = workers;
  }

  /** Dials under the policy for the peer's type, which the handshake will show. */
  public Connection connect(Address address) {
    Lifecycle known = table.forApplication(address, 0);
    String type = known == null ? null : known.status().peerType();
    ConnectionPolicy typed = messenger.settings().dialPolicy(type);
    if (known == null || type == null || !typed.isPeer()) {
      return connect(address, address.host(), null, true, messenger.settings().dialPolicy(null));
    }
    // If the application has dialled this peer before, its flow keys must keep their lanes.
    boolean hasItsLanes = requireNonNull(known.status().target()).isTheApplications();
    return connect(
        address,
        address.host(),
        type,
        false,
        hasItsLanes ? typed.withLanes(known.status().lanes().size()) : typed);
  }

  /** Dials a peer that must be of {@code type}. */
  public Connection connect(Address address, String type) {
    ConnectionPolicy policy = messenger.settings().dialPolicy(type);
    Lifecycle known = policy.isPeer() ? table.forApplication(address, 0) : null;
    int lanes = known == null ? 1 : known.status().lanes().size();
    // An earlier dial with no type may have given this peer the general policy's number of lanes,
    // and a peer's number of lanes cannot change.
    return connect(
        address, address.host(), type, false, lanes > 1 ? policy.withLanes(lanes) : policy);
  }

  /**
   * Dials under a policy that the application gave. The limits that the policy does not set come
   * from the settings.
   */
  public Connection connect(Address address, ConnectionPolicy policy, String certificateName) {
    if (policy.isPeer() && !certificateName.equals(address.host())) {
      throw new IllegalArgumentException(
          "Cannot dial %s as %s: under a peer policy, a peer is known by its own address alone"
              .formatted(address, certificateName));
    }
    return connect(
        address,
        certificateName,
        null,
        false,
        policy.orElse(messenger.settings().policyFor(null).limits()));
  }

  private Connection connect(
      Address address,
      String certificateName,
      @Nullable String type,
      boolean typeChoosesPolicy,
      ConnectionPolicy policy) {
    if (policy.isServer()) {
      throw new IllegalArgumentException(
          "Cannot dial " + address + ": a " + policy + " never dials");
    }
    if (address.port() == 0) {
      throw new IllegalArgumentException("Cannot dial " + address + ": it has no port");
    }
    // Opening a transport can be slow, so it happens here and not on a worker.
    messenger.transports().schemesFor(address).forEach(messenger.transports()::mayWork);
    if (policy.isPeer()) {
      messenger.key().prepare();
    }
    return dial(
        messenger.workers().next(policy.lanes()),
        address,
        certificateName,
        type,
        typeChoosesPolicy,
        policy,
        messenger.settings().maxConnections);
  }

  public synchronized Connection self() {
    if (self == null) {
      workers.getFirst().worker().post(this::listenToSelf);
    }
    if (self == null || !self.isOpen()) {
      ConnectionPolicy own = messenger.settings().policyFor(messenger.settings().type);
      self =
          dial(
              0,
              SELF,
              SELF.host(),
              null,
              false,
              new ConnectionPolicy(
                      own.isLossless() ? Preset.LOSSLESS_CLIENT : Preset.LOSSY_CLIENT, own.limits())
                  .withLanes(1),
              Integer.MAX_VALUE);
    }
    return self;
  }

  /**
   * Makes no more connections, and closes those that there are. Returns false if that was done
   * before.
   */
  synchronized boolean close() {
    if (messenger.workers().isClosing()) {
      return false;
    }
    messenger.workers().markClosing();
    table.snapshot().forEach(each -> each.status().handle().close());
    return true;
  }

  /**
   * A flow key must always give the same lane. So a peer's number of lanes cannot change, and they
   * are all set before any is dialled.
   */
  private synchronized Connection dial(
      int firstWorker,
      Address address,
      String certificateName,
      @Nullable String type,
      boolean typeChoosesPolicy,
      ConnectionPolicy policy,
      int most) {
    messenger.workers().checkOpen();
    int firstHint = policy.lanes() == 1 ? Driver.ANY_WORKER : messenger.random().nextInt(1 << 16);
    List<ConnectionStatus> lanes = new ArrayList<>();
    List<Lifecycle> fresh = new ArrayList<>();
    boolean full = false;
    for (int lane = 0; lane < policy.lanes(); lane++) {
      Handshakes handshakes = workers.get((firstWorker + lane) % workers.size()).handshakes();
      DialTarget target =
          new DialTarget(
              address,
              certificateName,
              Origin.APPLICATION,
              type,
              typeChoosesPolicy,
              lane,
              firstHint + lane);
      Lifecycle made = handshakes.newConnection(policy, address, target);
      Lifecycle added = policy.isPeer() ? table.addDialledPeer(made, most) : table.add(made, most);
      full |= added == null;
      lanes.add(requireNonNullElse(added, made).status());
      if (added == null || added == made) {
        fresh.add(made);
      } else {
        added.redirect(target);
      }
    }
    int had = lanes.stream().mapToInt(each -> each.lanes().size()).max().orElseThrow();
    if (had > 1 && had != policy.lanes()) {
      fresh.forEach(each -> each.connection().requestClose(true));
      throw new IllegalArgumentException(
          "The connection to " + address + " has " + had + " lanes already");
    }
    lanes.forEach(each -> each.setLanes(lanes));
    if (policy.isPersistent() && !full) {
      lanes.forEach(ConnectionStatus::makePersistent);
    }
    for (Lifecycle each : fresh) {
      each.supervisor().post(full ? refusal(each, most) : each::dial);
    }
    return lanes.getFirst().handle();
  }

  private Runnable refusal(Lifecycle connection, int most) {
    messenger.counters().addFromAnyThread(Counter.CONNECTIONS_REFUSED, 1);
    return () ->
        connection.refuse(
            new ConnectException("this messenger's maxConnections is reached, at " + most));
  }

  private void listenToSelf() {
    try {
      workers
          .getFirst()
          .context()
          .drivers()
          .listen(SELF.scheme(), InetAddress.ofLiteral(SELF.host()), SELF.port());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
