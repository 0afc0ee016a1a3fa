package org.cuttle.internal.handshake;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import org.cuttle.Address;
import org.cuttle.Peer;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.InstanceKey;
import org.cuttle.internal.frame.Refusal;
import org.cuttle.internal.frame.Token;
import org.cuttle.internal.lifecycle.ConnectionTable;
import org.cuttle.internal.lifecycle.Lifecycle;
import org.cuttle.internal.lifecycle.PeerInstance;
import org.cuttle.internal.link.FramedLink;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.settings.Addresses;
import org.cuttle.internal.settings.ConnectionPolicy;
import org.cuttle.internal.status.DialTarget;
import org.cuttle.internal.status.DialTarget.Origin;
import org.cuttle.internal.status.Node;
import org.jspecify.annotations.Nullable;

/**
 * The session that an accepted link's HELLO asks to start or to resume. This class finds or makes
 * the connection for that session, and has the rules for when the request is refused. Only the
 * link's worker may use it.
 */
final class SessionRequest {
  private final Handshakes handshakes;
  private final MessengerContext messenger;
  private final ConnectionTable table;
  private final Greeting hello;
  private final GreetedPeer peer;
  private final FramedLink link;
  private final ConnectionPolicy policy;
  private final PeerInstance instance;
  private final Token token;
  private final long endingsAtHello;

  /**
   * Whether the two ends are peers, which have one session between them. Under TLS a dialler with
   * no certificate is not a peer, since nothing would tie it to the node that this end dials back.
   */
  private final boolean symmetric;

  /** Where a peer says that it can be dialled, if this end may dial that. */
  private final @Nullable Address peerAddress;

  /** Set when a peer is welcomed. */
  private InstanceKey.@Nullable Proofs proofs;

  SessionRequest(Handshakes handshakes, Greeting hello, GreetedPeer peer, FramedLink link) {
    this.handshakes = handshakes;
    this.messenger = handshakes.messenger;
    this.table = handshakes.table;
    this.hello = hello;
    this.endingsAtHello = table.endings();
    this.peer = peer;
    this.link = link;
    this.policy = messenger.settings().policyFor(hello.type());
    this.instance = new PeerInstance(hello, link.peerCertificate(), hello.lane());
    boolean isSelf = hello.instance() == messenger.instance();
    boolean listens = !hello.address().isEmpty() || !hello.schemes().isEmpty();
    this.token = isSelf ? hello.token().twin() : hello.token();
    this.symmetric =
        hello.has(Greeting.SYMMETRIC)
            && hello.has(Greeting.LOSSLESS)
            && policy.isPeer()
            && messenger.settings().mergesSessions()
            && listens
            && !isSelf
            && (link.peerCertificate() != null || !link.hasTls());
    this.peerAddress = symmetric ? handshakes.dialBack.addressOf(hello, link) : null;
  }

  Greeting hello() {
    return hello;
  }

  GreetedPeer peer() {
    return peer;
  }

  Token token() {
    return token;
  }

  Greeting welcome() throws ProtocolException {
    proofs = symmetric ? messenger.key().agreeWith(hello.key(), token) : null;
    return handshakes.greeting(
        proofs == null ? hello.token() : proofs.own(Header.WELCOME),
        (hello.flags() & Greeting.LOSSLESS) | (symmetric ? Greeting.SYMMETRIC : 0),
        hello.lane(),
        link.remoteAddress().getAddress());
  }

  /** Throws unless a peer's SYNC ends with its proof. */
  void checkProof(ByteBuffer sync) throws ProtocolException {
    if (proofs != null) {
      if (sync.remaining() < Token.BYTES) {
        throw new ProtocolException("its SYNC is cut short");
      }
      proofs.check(
          Header.SYNC,
          Token.read(sync.duplicate().order(LITTLE_ENDIAN).position(sync.limit() - Token.BYTES)));
    }
  }

  /**
   * Returns the connection that has this session, or else the connection to this run of the peer.
   * Failing both, it returns a connection that is waiting for such a peer at the address that the
   * HELLO gives, or null.
   */
  @Nullable Lifecycle find() {
    Lifecycle found = table.byToken(token);
    if (found != null || !symmetric || hello.has(Greeting.RESUMING)) {
      return found;
    }
    found = table.byInstance(instance);
    return found != null || peerAddress == null
        ? found
        : table.waitingAt(peerAddress, hello.lane()).stream()
            .filter(this::isAwaitedBy)
            .findFirst()
            .orElse(null);
  }

  /**
   * Returns why the link may not join {@code found} or, if that is null, why it may not have a new
   * connection. Returns null if there is no objection.
   */
  @Nullable Refusal vet(@Nullable Lifecycle found, boolean atSync) {
    return found == null ? vetNew(atSync) : vetExisting(found);
  }

  /**
   * Makes {@code found} the one connection for this run of the peer. Returns false if another
   * already is.
   */
  boolean claim(Lifecycle found) {
    return !symmetric || table.claim(instance, found) == found || hello.has(Greeting.RESUMING);
  }

  /**
   * Returns a new connection. Returns null if another worker has just made the connection for this
   * peer, or has just made the last one that maxConnections allows.
   */
  @Nullable Lifecycle create() {
    int most = messenger.settings().maxConnections;
    InetSocketAddress remote = link.remoteAddress();
    Address address = requireNonNullElse(peerAddress, Addresses.of(link.scheme(), remote));
    if (!symmetric) {
      return table.add(handshakes.newConnection(policy, address, null), most);
    }
    Origin origin =
        peerAddress == null
            ? Origin.NOBODY
            : remote.getAddress().isLoopbackAddress()
                ? Origin.PEER_ON_THIS_HOST
                : Origin.PEER_ON_ANOTHER_HOST;
    Lifecycle made =
        handshakes.newConnection(
            policy,
            address,
            new DialTarget(
                address, address.host(), origin, null, false, hello.lane(), hello.worker()));
    return table.addPeer(made, instance, most) == made ? made : null;
  }

  private @Nullable Refusal vetNew(boolean atSync) {
    int most = messenger.settings().maxConnections;
    // This check comes first. Otherwise a resuming dialler would be told that its session is
    // unknown, and would take that to mean that this end has restarted.
    if (messenger.workers().isClosing()) {
      return new Refusal(Refusal.BUSY, "it is shutting down");
    }
    if (hello.has(Greeting.RESUMING)) {
      return new Refusal(Refusal.UNKNOWN_SESSION, "it does not know the session");
    }
    // The dialler gave this link up, and has had the session on another. If this late SYNC began it
    // afresh, the dialler would resume it from the start, and its messages would be delivered
    // twice.
    if (table.hasEndedSince(token, endingsAtHello)) {
      return new Refusal(Refusal.BUSY, "the session has ended meanwhile");
    }
    if (table.isFull(most)) {
      return new Refusal(Refusal.FULL, "maxConnections is reached, at " + most);
    }
    // This is checked only at SYNC. WELCOME tells the dialler this end's type, which may make the
    // dialler ask for a different kind of session.
    if (atSync && hello.has(Greeting.LOSSLESS) && !policy.isLossless()) {
      return new Refusal(
          Refusal.REJECTED,
          "a lossless session was asked for, but its policy for type '%s' is %s"
              .formatted(hello.type(), policy));
    }
    return null;
  }

  private @Nullable Refusal vetExisting(Lifecycle found) {
    // A token is not enough: only the node that began a session may resume it.
    if (table.byToken(token) == found && !isLike(found)) {
      return new Refusal(Refusal.REJECTED, "that session is somebody else's");
    }
    if (found.workerIndex() != handshakes.context.index()) {
      return new Refusal(Refusal.WRONG_WORKER, found.workerIndex(), "another worker has it");
    }
    if (found.hasEnded()) {
      return new Refusal(Refusal.BUSY, "the session is ending");
    }
    // When both ends dial at once, both let the link of the higher instance number win.
    if (found.isGreeting() && messenger.instance() > hello.instance()) {
      return new Refusal(Refusal.BUSY, "it is dialling this way too");
    }
    return null;
  }

  /** Returns whether this is the peer that a connection has dialled for, or has had until now. */
  private boolean isAwaitedBy(Lifecycle waiting) {
    String wanted = requireNonNull(waiting.status().target()).type();
    return isLike(waiting)
        && table.mayReach(instance.node(), waiting.status())
        && (wanted == null || handshakes.admission.objectionTo(hello, peer, wanted) == null);
  }

  private boolean isLike(Lifecycle connection) {
    Node known = connection.status().node();
    Peer earlier = connection.status().peer();
    return known == null
        || (known.isSameNodeAs(instance.node())
            && peer.type().equals(connection.status().peerType())
            && (earlier == null || peer.mayTakeOverFrom(earlier)));
  }
}
