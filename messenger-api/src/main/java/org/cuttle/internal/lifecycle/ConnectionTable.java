package org.cuttle.internal.lifecycle;

import static java.util.Objects.requireNonNullElse;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.cuttle.Address;
import org.cuttle.internal.frame.Token;
import org.cuttle.internal.settings.Addresses;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.status.Node;
import org.jspecify.annotations.Nullable;

/**
 * The index of all of a messenger's connections, on every worker. It finds a connection by its
 * session's token, by its peer's address, or by its {@link PeerInstance}. It is used when
 * connections are made, ended and listed, and never to send or receive a message. Any thread may
 * call it.
 */
public final class ConnectionTable {
  /** The keys under which the maps of peers find one connection. */
  private static final class Keys {
    final List<String> dialled = new ArrayList<>(0);
    @Nullable String heard;
    @Nullable PeerInstance run;
  }

  /**
   * The most addresses under which one peer is remembered as dialled. Beyond that, the oldest but
   * one is dropped, so the first address is always kept.
   */
  private static final int MAX_ENDPOINTS = 64;

  private static final int MAX_ENDED_TOKENS = 4096;

  /**
   * The latest sessions to have ended, each with the value that {@link #endings} had just after it
   * ended.
   */
  private final LinkedHashMap<Token, Long> endedTokens = new LinkedHashMap<>();

  private long endings;
  private final Map<Token, Lifecycle> byToken = new HashMap<>();

  /** Peers by the addresses that the application has dialled them under. */
  private final Map<String, Lifecycle> peersByDialled = new HashMap<>();

  /**
   * Peers by the address that each says it has. Until a peer has said so, it is listed under the
   * address that its host name resolves to. These addresses are only hints, since two peers can
   * give the same address, and a peer can move.
   */
  private final Map<String, Lifecycle> peersByHeard = new HashMap<>();

  private final Map<PeerInstance, Lifecycle> peersByInstance = new HashMap<>();

  /** Every connection that has not ended. */
  private final Map<Lifecycle, Keys> all = new LinkedHashMap<>();

  /**
   * The connections that have ended, but whose messages still wait for the dispatcher. They count
   * against maxConnections too.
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

  /**
   * As {@link #add}, but returns the open connection to that run of the peer's messenger, if there
   * is one.
   */
  public synchronized @Nullable Lifecycle addPeer(
      Lifecycle connection, PeerInstance run, int most) {
    Lifecycle existing = byInstance(run);
    return existing != null || add(connection, most) == null ? existing : claim(run, connection);
  }

  /** As {@link #add}, but returns the peer that its address stands for, if there is one. */
  public synchronized @Nullable Lifecycle addDialledPeer(Lifecycle connection, int most) {
    Address address = connection.status().address();
    Lifecycle existing = forApplication(address, connection.status().lane());
    Lifecycle result = existing != null ? existing : add(connection, most);
    if (result != null) {
      onDialled(address, result);
    }
    return result;
  }

  /**
   * Returns the connection to the peer that the application means by an address, or null. A peer
   * that the address is only a hint for counts only while it has a link.
   */
  public synchronized @Nullable Lifecycle forApplication(Address address, int lane) {
    Lifecycle dialled = ifOpen(peersByDialled.get(endpointOf(address, lane)));
    Lifecycle heard = ifOpen(peersByHeard.get(endpointOf(address, lane)));
    return dialled != null ? dialled : isLinked(heard) ? heard : null;
  }

  /**
   * Returns the connections that have no link and are listed under an address. A new peer that
   * gives this address may be the one that they are waiting for.
   */
  public synchronized List<Lifecycle> waitingAt(Address address, int lane) {
    return Stream.of(peersByDialled, peersByHeard)
        .map(peers -> ifOpen(peers.get(endpointOf(address, lane))))
        .filter(Objects::nonNull)
        .filter(each -> !isLinked(each))
        .toList();
  }

  synchronized void onDialled(Address address, Lifecycle connection) {
    addEndpoint(endpointOf(address, connection.status().lane()), connection);
  }

  /** Replaces the hint of where a peer is. It does not displace a peer that has a link. */
  public synchronized void onHeard(@Nullable Address address, Lifecycle connection) {
    Keys keys = all.get(connection);
    if (keys != null) {
      peersByHeard.remove(keys.heard, connection);
      keys.heard = address == null ? null : endpointOf(address, connection.status().lane());
      if (keys.heard != null && !isLinked(ifOpen(peersByHeard.get(keys.heard)))) {
        peersByHeard.put(keys.heard, connection);
      }
    }
  }

  /**
   * Returns whether {@code lane} may link to {@code node}. All the lanes of a connection must reach
   * one node, so it may not if another lane has reached a different one. If {@code lane} has never
   * had a peer, it also may not while another lane is dialling to resume a session with a different
   * node. That other lane would then be refused its own peer, and lose the session.
   */
  public synchronized boolean mayReach(Node node, ConnectionStatus lane) {
    for (ConnectionStatus each : lane.laneStatuses()) {
      ConnectionStatus other = requireNonNullElse(each.original(), each);
      Node reached = other == lane || !other.isOpen() ? null : other.reached;
      if (reached != null && !reached.equals(node)) {
        return false;
      }
      Node sought = lane.node() != null || !other.isOpen() ? null : other.sought;
      if (sought != null && !sought.isSameNodeAs(node)) {
        return false;
      }
    }
    return true;
  }

  /** As {@link #mayReach}. If it may, the other lanes must from now on reach this node too. */
  public synchronized boolean reach(Node node, ConnectionStatus lane) {
    boolean may = mayReach(node, lane);
    lane.reached = may ? node : null;
    return may;
  }

  /** Returns whether a node has a connection under a peer policy, on any lane. */
  public synchronized boolean hasPeer(Node node) {
    return peersByInstance.keySet().stream().anyMatch(run -> run.node().equals(node));
  }

  /** A lane has no link, and no handshake that is about to give it one. */
  public void unreach(ConnectionStatus lane) {
    lane.reached = null;
  }

  /** Stops finding a connection as a peer. */
  synchronized void forgetKeys(Lifecycle connection) {
    Keys keys = all.get(connection);
    if (keys != null) {
      keys.dialled.forEach(endpoint -> peersByDialled.remove(endpoint, connection));
      peersByHeard.remove(keys.heard, connection);
      peersByInstance.remove(keys.run, connection);
      all.put(connection, new Keys());
    }
  }

  /**
   * Makes {@code connection} the one connection to a run of a peer's messenger, unless that run has
   * an open connection already. Returns whichever connection the run then has.
   */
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
      keys.dialled.forEach(endpoint -> addEndpoint(endpoint, original));
    }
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
    forgetKeys(connection);
    if (all.remove(connection) != null) {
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
    if (keys != null && ifOpen(peersByDialled.get(endpoint)) == null) {
      peersByDialled.put(endpoint, connection);
      if (!keys.dialled.contains(endpoint)) {
        keys.dialled.add(endpoint);
      }
      if (keys.dialled.size() > MAX_ENDPOINTS) {
        peersByDialled.remove(keys.dialled.remove(1), connection);
      }
    }
  }

  private static boolean isLinked(@Nullable Lifecycle connection) {
    return connection != null && connection.status().transport() != null;
  }

  private static @Nullable Lifecycle ifOpen(@Nullable Lifecycle connection) {
    return connection != null && connection.status().isOpen() ? connection : null;
  }

  private static String endpointOf(Address address, int lane) {
    return Addresses.key(address) + " " + lane;
  }
}
