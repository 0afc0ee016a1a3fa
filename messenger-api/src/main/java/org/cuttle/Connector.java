package org.cuttle;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.Driver;
import org.jspecify.annotations.Nullable;

/**
 * Makes the connections that the application asks for. Any thread; it locks the engine against a
 * close.
 */
final class Connector {
  private static final Address SELF = new Address(Transports.SELF, "127.0.0.1", 1);

  private final Engine engine;
  private @Nullable Connection self;

  Connector(Engine engine) {
    this.engine = engine;
  }

  Connection connect(Target target, Policy policy) {
    if (policy.role == Policy.Role.SERVER) {
      throw new IllegalArgumentException(
          "Cannot dial " + target.address() + ": a " + policy + " never dials");
    }
    if (target.address().port() == 0) {
      throw new IllegalArgumentException("Cannot dial " + target.address() + ": it has no port");
    }
    // Opening a transport can be slow, so it happens here and not on a worker.
    engine.transports.schemesFor(target.address()).forEach(engine.transports::mayWork);
    return dial(engine.nextStations(policy.lanes), target, policy, engine.settings.maxConnections);
  }

  Connection self() {
    synchronized (engine) {
      if (self == null) {
        engine.stations.getFirst().worker.post(this::listenToSelf);
      }
      if (self == null || !self.isOpen()) {
        boolean lossless = engine.settings.acceptPolicy(engine.settings.type).lossless;
        self =
            dial(
                0,
                new Target(SELF, null),
                lossless ? Policy.losslessClient() : Policy.lossyClient(),
                Integer.MAX_VALUE);
      }
      return self;
    }
  }

  /**
   * Keys must not move between lanes: a peer keeps the number that it has, and no event comes
   * before they are set.
   */
  private Connection dial(int firstStation, Target target, Policy policy, int maxConnections) {
    int firstHint = policy.lanes == 1 ? Driver.ANY_WORKER : (int) engine.jitter(0, 1 << 16);
    List<Connection> lanes = new ArrayList<>();
    List<Connection> fresh = new ArrayList<>();
    boolean full = false;
    synchronized (engine) {
      engine.checkOpen();
      for (int lane = 0; lane < policy.lanes; lane++) {
        Connection made =
            new Connection(
                engine.stationFor(firstStation + lane),
                policy,
                target.address(),
                new Target(target.address(), target.type(), lane, firstHint + lane));
        Connection added =
            policy.role == Policy.Role.PEER
                ? engine.directory.addPeer(made, null, maxConnections)
                : engine.directory.add(made, maxConnections);
        full |= added == null;
        lanes.add(added == null ? made : added);
        if (lanes.getLast() == made) {
          fresh.add(made);
        }
      }
      int had = lanes.stream().mapToInt(each -> each.lanes.size()).max().orElseThrow();
      if (had > 1 && had != policy.lanes) {
        fresh.forEach(Connection::markDown);
        throw new IllegalArgumentException(
            "The connection to " + target.address() + " has " + had + " lanes already");
      }
      List<Connection> all = List.copyOf(lanes);
      all.forEach(each -> each.lanes = all);
      for (Connection each : fresh) {
        if (full) {
          refuse(each);
        } else {
          each.station.worker.post(each.guard(each.lifecycle::dial));
        }
      }
      return all.getFirst();
    }
  }

  private void refuse(Connection connection) {
    engine.sharedCounters.addShared(Counter.CONNECTIONS_REFUSED, 1);
    IOException cause =
        new ConnectException(
            "this messenger's maxConnections is reached, at " + engine.settings.maxConnections);
    connection.station.worker.post(connection.guard(() -> connection.lifecycle.refuse(cause)));
  }

  private void listenToSelf() {
    try {
      engine
          .stations
          .getFirst()
          .listen(SELF.scheme(), new InetSocketAddress(SELF.literal(), SELF.port()));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
