package org.cuttle;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.cuttle.frame.Token;
import org.jspecify.annotations.Nullable;

/** Finds a messenger's connections, across its workers. Used in handshakes only. Any thread. */
final class Directory {
  /** The keys under which a connection stands as a peer. */
  private static final class Keys {
    final List<String> endpoints = new ArrayList<>(0);
    @Nullable PeerRun run;
  }

  /** A peer that keeps moving must not make its connection's keys grow. The first stays. */
  private static final int MAX_ENDPOINTS = 64;

  private final Map<Token, Connection> byToken = new HashMap<>();
  private final Map<String, Connection> peersByEndpoint = new HashMap<>();
  private final Map<PeerRun, Connection> peersByRun = new HashMap<>();

  /** Every connection that has not ended. */
  private final Map<Connection, Keys> all = new LinkedHashMap<>();

  /**
   * Those that have ended, but whose messages still wait for the dispatcher. They count against the
   * limit too.
   */
  private final Set<Connection> ending = new HashSet<>();

  /** Adds a connection and returns it, or returns null if there are {@code most} already. */
  synchronized @Nullable Connection add(Connection connection, int most) {
    if (isFull(most)) {
      return null;
    }
    all.put(connection, new Keys());
    return connection;
  }

  /** As {@link #add}, but returns the open connection that this peer has, if it has one. */
  synchronized @Nullable Connection addPeer(
      Connection connection, @Nullable PeerRun run, int most) {
    Connection existing = run == null ? null : byRun(run);
    existing = existing != null ? existing : byAddress(connection.address(), connection.lane);
    if (existing != null || add(connection, most) == null) {
      return existing;
    }
    alias(connection.address(), connection);
    return run == null ? connection : claim(run, connection);
  }

  /** Also finds a peer under the address that its name resolves to. */
  synchronized void alias(Address address, Connection connection) {
    addEndpoint(endpointOf(address, connection.lane), connection);
  }

  /** Makes {@code connection} the one for a run of a peer, unless an open one is. Returns that. */
  synchronized Connection claim(PeerRun run, Connection connection) {
    Connection holder = byRun(run);
    Keys keys = all.get(connection);
    if (holder == null && keys != null) {
      peersByRun.remove(keys.run, connection);
      keys.run = run;
      peersByRun.put(run, connection);
    }
    return holder == null ? connection : holder;
  }

  /** Forgets an alias. From now on its addresses lead to the original. */
  synchronized void replace(Connection alias, Token token, Connection original) {
    Keys keys = all.get(alias);
    forget(alias, token);
    ending.remove(alias);
    if (keys != null) {
      keys.endpoints.forEach(endpoint -> addEndpoint(endpoint, original));
    }
  }

  synchronized @Nullable Connection byAddress(Address address, int lane) {
    return ifOpen(peersByEndpoint.get(endpointOf(address, lane)));
  }

  synchronized @Nullable Connection byRun(PeerRun run) {
    return ifOpen(peersByRun.get(run));
  }

  synchronized @Nullable Connection byToken(Token token) {
    return byToken.get(token);
  }

  synchronized void putToken(Token token, Connection connection) {
    byToken.put(token, connection);
  }

  synchronized void forgetToken(Token token, Connection connection) {
    byToken.remove(token, connection);
  }

  synchronized void forget(Connection connection, Token token) {
    forgetToken(token, connection);
    Keys keys = all.remove(connection);
    if (keys != null) {
      keys.endpoints.forEach(endpoint -> peersByEndpoint.remove(endpoint, connection));
      peersByRun.remove(keys.run, connection);
      ending.add(connection);
    }
  }

  synchronized void onFinished(Connection connection) {
    ending.remove(connection);
  }

  synchronized boolean isFull(int most) {
    return all.size() + ending.size() >= most;
  }

  synchronized List<Connection> snapshot() {
    return List.copyOf(all.keySet());
  }

  synchronized int size() {
    return all.size();
  }

  private void addEndpoint(String endpoint, Connection connection) {
    Keys keys = all.get(connection);
    if (keys != null && ifOpen(peersByEndpoint.get(endpoint)) == null) {
      peersByEndpoint.put(endpoint, connection);
      if (!keys.endpoints.contains(endpoint)) {
        keys.endpoints.add(endpoint);
      }
      if (keys.endpoints.size() > MAX_ENDPOINTS) {
        peersByEndpoint.remove(keys.endpoints.remove(1), connection);
      }
    }
  }

  private static @Nullable Connection ifOpen(@Nullable Connection connection) {
    return connection != null && connection.isOpen() ? connection : null;
  }

  private static String endpointOf(Address address, int lane) {
    return address.endpoint() + " " + lane;
  }
}
