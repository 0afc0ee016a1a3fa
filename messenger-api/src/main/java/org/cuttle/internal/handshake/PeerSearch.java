package org.cuttle.internal.handshake;

import static java.util.Objects.requireNonNull;

import java.net.ConnectException;
import java.net.InetAddress;
import java.security.cert.X509Certificate;
import java.util.Collections;
import java.util.List;
import org.cuttle.Address;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.lifecycle.ConnectionTable;
import org.cuttle.internal.lifecycle.Lifecycle;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.settings.Addresses;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.status.Node;
import org.cuttle.internal.worker.Timer;
import org.cuttle.internal.worker.Worker;
import org.jspecify.annotations.Nullable;

/**
 * Decides whether the node that has answered a dial is the connection's peer, and for how long to
 * keep looking for the peer while other nodes answer. Names move between hosts, resolvers repeat
 * old answers, and load balancers spread links over nodes, so one answer from another node does not
 * mean that the peer is gone. Only the connection's worker may use it.
 *
 * <p>When a search ends without finding the peer, another node may take the peer's place. If the
 * host name then still resolves to the old peer's address, the cause may be a name server that
 * stays out of date for longer than the JVM's cache does. So the name is <i>doubted</i> for the
 * length of the session time-out: it is looked up again now and then, and if it moves to another
 * address the connection follows it.
 */
final class PeerSearch {
  /** A dial has reached a node that is not the connection's peer. */
  static final class AnotherNodeException extends ConnectException {
    private static final long serialVersionUID = 1;

    AnotherNodeException(String message) {
      super(message);
    }
  }

  private static final long MIN_LOOK_NANOS = 1_000_000_000;

  private final MessengerContext messenger;
  private final ConnectionTable table;
  private final DialBack dialBack;
  private final Worker worker;
  private final Lifecycle connection;
  private final ConnectionStatus status;

  /** Whether the peer of the last link has been given up, so that any node may take its place. */
  private boolean takesAnyNode;

  /**
   * Whether the last node to answer was this messenger itself, or was not the node of the other
   * lanes. A balancer may offer a better one next time, even if there is no session to resume.
   */
  private boolean wantsAnother;

  private long sinceNanos = Timer.NEVER;
  private long doubtedUntilNanos = Long.MIN_VALUE;

  // What the address stood for: in the latest round, when the search began, and at the last link.
  private List<InetAddress> latest = List.of();
  private List<InetAddress> atStart = List.of();
  private List<InetAddress> atLink = List.of();

  PeerSearch(Handshakes handshakes, Lifecycle connection) {
    this.messenger = handshakes.messenger;
    this.table = handshakes.table;
    this.dialBack = handshakes.dialBack;
    this.worker = handshakes.context.worker();
    this.connection = connection;
    this.status = connection.status();
  }

  /**
   * Throws if {@code node} is not one that this connection may have as its peer. The handshake then
   * does not go on, and a refusal from that node is not taken as the peer's.
   */
  void check(Node node) throws AnotherNodeException {
    Node peer = status.node();
    wantsAnother = false;
    if (isSelfByMistake(node)) {
      wantsAnother = true;
      throw new AnotherNodeException("the address leads back to this messenger");
    }
    if (peer != null && !peer.equals(node)) {
      // If the node has a connection already, this one would become a second handle on it, and
      // could not come back when the name is corrected. So that must wait until the doubt is over.
      boolean mayReplace =
          takesAnyNode && !(status.policy().isPeer() && isDoubted() && table.hasPeer(node));
      if (connection.isLinked() || !(mayReplace || peer.isSameNodeAs(node))) {
        throw new AnotherNodeException("another node, '" + node.name() + "', has answered");
      }
    }
    if (!connection.isLinked() && !table.reach(node, status)) {
      wantsAnother = true;
      throw new AnotherNodeException(
          "'"
              + node.name()
              + "' has answered, but the other lanes have reached a different process");
    }
  }

  /**
   * Throws if a CHALLENGE is this messenger's own, unless the application has dialled one of its
   * own addresses. Otherwise a stranger that is dialled could dial back, have this messenger answer
   * its own CHALLENGE, and get in with that answer.
   */
  void checkChallenger(Greeting challenge) throws AnotherNodeException {
    if (challenge.instance() == messenger.instance() && !dialBack.isOwn(address(), latest)) {
      wantsAnother = true;
      throw new AnotherNodeException("the address leads back to this messenger");
    }
  }

  /** Throws if a session is to be resumed, and its token would go to somebody else. */
  void checkCertificate(@Nullable X509Certificate certificate) throws AnotherNodeException {
    Node peer = status.node();
    if (connection.isEstablished()
        && peer != null
        && certificate != null
        && !peer.isSameNodeAs(Node.of(peer.instance(), peer.name(), certificate))) {
      throw new AnotherNodeException(
          "another node has answered, with the certificate of "
              + certificate.getSubjectX500Principal());
    }
  }

  void onResolved(List<InetAddress> addresses) {
    latest = addresses;
  }

  /**
   * Ends any search, because the connection has a link to {@code node}. It is called while the
   * status still shows the node of the previous link.
   */
  void onLinked(Node node) {
    if (takesAnyNode && node.isSameNodeAs(requireNonNull(status.node()))) {
      doubtedUntilNanos = Long.MIN_VALUE; // The old peer is back after all.
    }
    takesAnyNode = false;
    sinceNanos = Timer.NEVER;
    atLink = latest;
    var _ = table.reach(node, status);
  }

  /** Only other nodes have answered in a round. Returns whether that begins a search. */
  boolean onOthersAnswered() {
    boolean begins = sinceNanos == Timer.NEVER;
    if (begins) {
      sinceNanos = worker.nowNanos();
      atStart = latest;
    }
    return begins;
  }

  /**
   * No node has answered in a round. If the name has meanwhile moved to other addresses, the search
   * ends, so that the next answer from a wrong node begins a new one.
   */
  void onNobodyAnswered() {
    if (Collections.disjoint(atStart, latest)) {
      sinceNanos = Timer.NEVER;
    }
  }

  /**
   * Returns whether a round that began at this time was the last of the search. Under a host name,
   * the search lasts until the resolver's cache has expired. If a balancer may yet offer the right
   * node, it lasts for at least the handshake time-out.
   */
  boolean isOver(long roundNanos) {
    long nanos =
        Math.max(
            isHostName() && !takesAnyNode ? messenger.settings().resolver.cacheNanos() : 0,
            connection.mayResume() || wantsAnother ? messenger.settings().handshakeNanos : 0);
    return nanos == 0 || roundNanos - sinceNanos >= nanos;
  }

  /** Lets another node take the peer's place. Returns false if there is no peer to give up. */
  boolean giveUp() {
    if (takesAnyNode || status.node() == null) {
      return false;
    }
    takesAnyNode = true;
    sinceNanos = Timer.NEVER;
    doubtedUntilNanos =
        isHostName() && !Collections.disjoint(atLink, latest)
            ? worker.nowNanos() + messenger.settings().sessionNanos
            : Long.MIN_VALUE;
    return true;
  }

  /** Returns when a connection that has a link should look its name up again, if it should. */
  long nextLookNanos() {
    return isDoubted()
        ? worker.nowNanos() + Math.max(MIN_LOOK_NANOS, messenger.settings().resolver.cacheNanos())
        : Timer.NEVER;
  }

  /** Returns whether a doubted name no longer leads to the node that it was followed to. */
  boolean hasNameMovedOn() {
    return isDoubted() && Collections.disjoint(atLink, latest);
  }

  /**
   * A messenger may dial itself on purpose. It has reached itself by mistake if the connection has
   * had a different peer, or if a peer policy's first dial was to an address that is not its own.
   */
  private boolean isSelfByMistake(Node node) {
    if (node.instance() != messenger.instance()) {
      return false;
    }
    Node peer = status.node();
    return peer != null
        ? !peer.equals(node)
        : status.policy().isPeer() && !dialBack.isOwn(address(), latest);
  }

  private boolean isDoubted() {
    return worker.nowNanos() < doubtedUntilNanos;
  }

  private boolean isHostName() {
    return Addresses.literal(address()) == null;
  }

  private Address address() {
    return requireNonNull(status.target()).address();
  }
}
