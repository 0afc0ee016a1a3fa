package org.cuttle.internal.handshake;

import java.net.ConnectException;
import java.net.InetAddress;
import java.security.cert.X509Certificate;
import java.util.Collections;
import java.util.List;
import org.cuttle.Address;
import org.cuttle.internal.connection.ConnectionTable;
import org.cuttle.internal.connection.Lifecycle;
import org.cuttle.internal.connection.Node;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.settings.Addresses;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.worker.Timer;
import org.jspecify.annotations.Nullable;

/**
 * Decides whether the node that has answered a dial is the connection's peer, and for how long to
 * look for that peer while other nodes answer. Names move between hosts, resolvers repeat old
 * answers, and balancers spread links, so one such answer does not mean that the peer is gone. Only
 * its worker may use it.
 */
final class PeerSearch {
  /** A dial has reached a node that is not the connection's peer. */
  static final class AnotherNodeException extends ConnectException {
    private static final long serialVersionUID = 1;

    AnotherNodeException(String message) {
      super(message);
    }
  }

  private final MessengerContext messenger;
  private final ConnectionTable table;
  private final Lifecycle connection;

  /** Whether the peer of the last link has been given up, so that any node may take its place. */
  private boolean takesAnyNode;

  private long sinceNanos = Timer.NEVER;

  // What the address stood for in the latest round, and in the round that began the search.
  private List<InetAddress> latest = List.of();
  private List<InetAddress> first = List.of();

  PeerSearch(MessengerContext messenger, ConnectionTable table, Lifecycle connection) {
    this.messenger = messenger;
    this.table = table;
    this.connection = connection;
  }

  /** Throws unless the handshake may go on with {@code node}, or its refusal counts. */
  void check(Node node) throws AnotherNodeException {
    Node peer = connection.status().node();
    if (peer != null && !peer.equals(node)) {
      if (node.instance() == messenger.instance()) {
        throw new AnotherNodeException("the address leads back to this messenger");
      }
      if (connection.isLinked() || !(takesAnyNode || peer.isSameNodeAs(node))) {
        throw new AnotherNodeException("another node, '" + node.name() + "', has answered");
      }
    }
    Node rival = connection.isLinked() ? null : table.reach(node, connection.status());
    if (rival != null) {
      throw new AnotherNodeException(
          "another node, '%s', has answered, and the other lanes are with '%s'"
              .formatted(node.name(), rival.name()));
    }
  }

  /** Throws if a session is to be resumed, and its token would go to somebody else. */
  void checkCertificate(@Nullable X509Certificate certificate) throws AnotherNodeException {
    Node peer = connection.status().node();
    if (connection.isEstablished()
        && peer != null
        && certificate != null
        && !peer.isSameNodeAs(Node.of(peer.instance(), peer.name(), certificate))) {
      throw new AnotherNodeException(
          "another node has answered, with the certificate of "
              + certificate.getSubjectX500Principal());
    }
  }

  void onLinked(Node node) {
    takesAnyNode = false;
    sinceNanos = Timer.NEVER;
    var _ = table.reach(node, connection.status());
  }

  /** Only other nodes have answered in a round. Returns whether that begins a search. */
  boolean onOthersAnswered(long nowNanos) {
    boolean begins = sinceNanos == Timer.NEVER;
    if (begins) {
      sinceNanos = nowNanos;
      first = latest;
    }
    return begins;
  }

  void onResolved(List<InetAddress> addresses) {
    latest = addresses;
  }

  /** If the name has moved on meanwhile, the next wrong answer is a new one, with a new search. */
  void onNobodyAnswered() {
    if (Collections.disjoint(first, latest)) {
      sinceNanos = Timer.NEVER;
    }
  }

  /**
   * Returns whether a round that began at this time was the last of the search. A name is asked for
   * until the resolver's cache has turned over. A session or a lane gets as long as a handshake
   * does, in which to come upon its peer behind a balancer.
   */
  boolean isOver(long roundNanos, Address address) {
    Settings settings = messenger.settings();
    boolean wantsOneRun = connection.mayResume() || connection.status().lanes().size() > 1;
    long nanos =
        Math.max(
            Addresses.literal(address) == null ? settings.resolver.cacheNanos() : 0,
            wantsOneRun ? settings.handshakeNanos : 0);
    return nanos == 0 || roundNanos - sinceNanos >= nanos;
  }

  /** Lets any node take the peer's place. Returns false if that was so before. */
  boolean giveUp() {
    boolean hadPeer = !takesAnyNode && connection.status().node() != null;
    takesAnyNode = true;
    return hadPeer;
  }
}
