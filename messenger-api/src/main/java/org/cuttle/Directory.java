package org.cuttle;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.cuttle.frame.Token;
import org.jspecify.annotations.Nullable;

/** Finds a messenger's connections, across its workers. Used in handshakes only. Any thread. */
final class Directory {
  private final Map<Token, Connection> byToken = new HashMap<>();
  private final Map<String, Connection> peersByEndpoint = new HashMap<>();

  /** Every connection that has not ended, with the endpoints under which it stands as a peer. */
  private final Map<Connection, List<String>> all = new LinkedHashMap<>();

  synchronized Connection add(Connection connection) {
    all.put(connection, new ArrayList<>(0));
    return connection;
  }

  /** Adds a connection to a peer and returns it, or returns the open one that this peer has. */
  synchronized Connection addPeer(Connection connection) {
    Connection existing = byAddress(connection.address(), connection.lane);
    if (existing != null) {
      return existing;
    }
    alias(connection.address(), add(connection));
    return connection;
  }

  /** Also finds a peer under the address that its name resolves to. */
  synchronized void alias(Address address, Connection connection) {
    List<String> endpoints = all.get(connection);
    if (endpoints != null && byAddress(address, connection.lane) == null) {
      peersByEndpoint.put(endpointOf(address, connection.lane), connection);
      if (!endpoints.contains(endpointOf(address, connection.lane))) {
        endpoints.add(endpointOf(address, connection.lane));
      }
    }
  }

  synchronized @Nullable Connection byAddress(Address address, int lane) {
    Connection found = peersByEndpoint.get(endpointOf(address, lane));
    return found != null && found.isOpen() ? found : null;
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
    for (String endpoint : Objects.requireNonNullElse(all.remove(connection), List.<String>of())) {
      peersByEndpoint.remove(endpoint, connection);
    }
  }

  synchronized List<Connection> snapshot() {
    return List.copyOf(all.keySet());
  }

  private static String endpointOf(Address address, int lane) {
    return address.endpoint() + " " + lane;
  }

  synchronized int size() {
    return all.size();
  }
}
