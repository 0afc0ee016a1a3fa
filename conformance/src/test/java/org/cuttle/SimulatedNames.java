package org.cuttle;

import java.net.InetAddress;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * One node's resolver in a {@link Simulation}. Each node has a name, and listens on a host of its
 * own with the same port as all the others. Once for each name, the resolver may answer for a while
 * with another node's host, as a cache does after pods have swapped their addresses.
 */
final class SimulatedNames {
  static final Duration CACHE = Duration.ofSeconds(2);

  /**
   * The address that all nodes advertise, if they advertise the same one. Only the first node is
   * there.
   */
  static final String PROXY = "127.0.0.9:300";

  private static final int PORT = 200;

  private record Stale(int answer, long untilNanos) {}

  private final Simulation world;
  private final Map<Integer, Stale> stale = new HashMap<>();

  SimulatedNames(Simulation world) {
    this.world = world;
  }

  static Address nameOf(int node) {
    return new Address("", "node" + node + ".test", PORT);
  }

  static Address hostOf(int node) {
    return new Address("", "127.0.1." + node, PORT);
  }

  /** Returns the node that an address of the application's stands for. */
  static int nodeAt(Address address) {
    return address.port() == PORT ? nodeNamed(address.host()) : address.port() % Ledger.SECOND_PORT;
  }

  boolean isStale(int node) {
    return stale.containsKey(node) && world.nowNanos < stale.get(node).untilNanos();
  }

  void mislead(int node, int answer) {
    stale.putIfAbsent(node, new Stale(answer, world.nowNanos + CACHE.toNanos()));
  }

  List<InetAddress> resolve(String host) {
    int node = nodeNamed(host);
    int answer = isStale(node) ? stale.get(node).answer() : node;
    world.ledger.staleAnswers += answer == node ? 0 : 1;
    return List.of(InetAddress.ofLiteral(hostOf(answer).host()));
  }

  private static int nodeNamed(String host) {
    return Integer.parseInt(host.replaceAll("\\D", ""));
  }
}
