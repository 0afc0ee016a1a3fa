package org.cuttle.internal.connection;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.Address;
import org.cuttle.internal.frame.Token;
import org.cuttle.internal.settings.Addresses;
import org.jspecify.annotations.Nullable;

/**
 * Finds a messenger's connections, across its workers. Used in handshakes only. Any thread may call
 * it.
 */
public final class ConnectionTable {
  /** The keys under which a connection stands as a peer. */
  private static final class Keys {
    final List<String> endpoints = new ArrayList<>(0);
    @Nullable PeerInstance run;
  }

  /**
   * Bounds the addresses of a peer that keeps moving. The first is kept, and the next oldest
   * dropped.
   */
  private static final int MAX_ENDPOINTS = 64;

  private static final int MAX_ENDED_TOKENS = 4096;

  /** The latest sessions to have ended, each with the count of endings that it made. */
  private final LinkedHashMap<Token, Long> endedTokens = new LinkedHashMap<>();

  private long endings;
  private final Map<Token, Lifecycle> byToken = new HashMap<>();
  private final Map<String, Lifecycle> peersByEndpoint = new HashMap<>();
  private final Map<PeerInstance, Lifecycle> peersByInstance = new HashMap<>();

  /** Every connection that has not ended. */
  private final Map<Lifecycle, Keys> all = new LinkedHashMap<>();

  /**
   * Those that have ended, but whose messages still wait for the dispatcher. They count against the
   * limit too.
   */
  private final Set<Lifecycle> ending = new HashSet<>();

  private final AtomicInteger waitingSessions = new AtomicInteger();

  /** Returns the count of accepted sessions that are waiting for their peers to come back. */
  public AtomicInteger waitingSessions() {
    return waitingSessions;
  }

  /** Adds a connection and returns it, or returns null if there are {@code most} already. */
  public synchronized @Nullable Lifecycle add(Lifecycle connection, int most) {
    if (isFull(most)) {
      return null;
    }
    all.put(connection, new Keys());
    return connection;
  }

  /** As {@link #add}, but returns the open connection that this peer has, if it has one. */
  public synchronized @Nullable Lifecycle addPeer(
      Lifecycle connection, @Nullable PeerInstance run, int most) {
    Lifecycle existing = run == null ? null : byInstance(run);
    existing =
        existing != null
            ? existing
            : byAddress(connection.status().address(), connection.status().lane());
    if (existing != null || add(connection, most) == null) {
      return existing;
    }
    alias(connection.status().address(), connection);
    return run == null ? connection : claim(run, connection);
  }

  /** Also finds a peer under the address that its name resolves to. */
  public synchronized void alias(Address address, Lifecycle connection) {
    addEndpoint(endpointOf(address, connection.status().lane()), connection);
  }

  /** Makes {@code connection} the one for a run of a peer, unless an open one is. Returns that. */
  public synchronized Lifecycle claim(PeerInstance run, Lifecycle connection) {
    Lifecycle holder = byInstance(run);
    Keys keys = all.get(connection);
    if (holder == null && keys != null) {
      peersByInstance.remove(keys.run, connection);
      keys.run = run;
      peersByInstance.put(run, connection);
    }
    return holder == null ? connection : holder;
  }

  /** Forgets an alias. From now on its addresses lead to the original. */
  synchronized void replace(Lifecycle alias, Token token, Lifecycle original) {
    Keys keys = all.get(alias);
    forget(alias, token);
    ending.remove(alias);
    if (keys != null) {
      keys.endpoints.forEach(endpoint -> addEndpoint(endpoint, original));
    }
  }

  public synchronized @Nullable Lifecycle byAddress(Address address, int lane) {
    return ifOpen(peersByEndpoint.get(endpointOf(address, lane)));
  }

  public synchronized @Nullable Lifecycle byInstance(PeerInstance run) {
    return ifOpen(peersByInstance.get(run));
  }

  public synchronized @Nullable Lifecycle byToken(Token token) {
    return byToken.get(token);
  }

  synchronized void putToken(Token token, Lifecycle connection) {
    byToken.put(token, connection);
  }

  synchronized void forgetToken(Token token, Lifecycle connection) {
    if (byToken.remove(token, connection)) {
      endedTokens.putLast(token, ++endings);
      if (endedTokens.size() > MAX_ENDED_TOKENS) {
        endedTokens.pollFirstEntry();
      }
    }
  }

  /** Returns how many sessions have ended so far, for {@link #hasEndedSince}. */
  public synchronized long endings() {
    return endings;
  }

  public synchronized boolean hasEndedSince(Token token, long earlierEndings) {
    return endedTokens.getOrDefault(token, 0L) > earlierEndings;
  }

  synchronized void forget(Lifecycle connection, Token token) {
    forgetToken(token, connection);
    Keys keys = all.remove(connection);
    if (keys != null) {
      keys.endpoints.forEach(endpoint -> peersByEndpoint.remove(endpoint, connection));
      peersByInstance.remove(keys.run, connection);
      ending.add(connection);
    }
  }

  synchronized void onFinished(Lifecycle connection) {
    ending.remove(connection);
  }

  public synchronized boolean isFull(int most) {
    return all.size() + ending.size() >= most;
  }

  public synchronized List<Lifecycle> snapshot() {
    return List.copyOf(all.keySet());
  }

  public synchronized int size() {
    return all.size();
  }

  private void addEndpoint(String endpoint, Lifecycle connection) {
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

  private static @Nullable Lifecycle ifOpen(@Nullable Lifecycle connection) {
    return connection != null && connection.status().isOpen() ? connection : null;
  }

  private static String endpointOf(Address address, int lane) {
    return Addresses.key(address) + " " + lane;
  }
}
