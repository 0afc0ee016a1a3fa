package org.cuttle.internal.handshake;

import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.security.cert.X509Certificate;
import org.cuttle.Address;
import org.cuttle.Peer;
import org.cuttle.internal.connection.ConnectionTable;
import org.cuttle.internal.connection.DialTarget;
import org.cuttle.internal.connection.Lifecycle;
import org.cuttle.internal.connection.PeerInstance;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Refusal;
import org.cuttle.internal.frame.Token;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.Transports;
import org.cuttle.internal.settings.Addresses;
import org.cuttle.internal.settings.ConnectionPolicy;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.tls.TlsConfig;
import org.jspecify.annotations.Nullable;

/**
 * What an accepted link's HELLO asks for, and the rules for whether it may have that. Only its
 * worker may use it.
 */
final class SessionRequest {
  private final Handshakes handshakes;
  private final MessengerContext messenger;
  private final ConnectionTable table;
  private final Greeting hello;
  private final Peer peer;
  private final InetSocketAddress remote;
  private final ConnectionPolicy policy;
  private final PeerInstance instance;
  private final Token token;
  private final long endingsAtHello;

  /** Where to dial the peer. Null unless the session is one that either end may dial. */
  private final @Nullable Address peerAddress;

  SessionRequest(Handshakes handshakes, Greeting hello, Peer peer, InetSocketAddress remote) {
    this.handshakes = handshakes;
    this.messenger = handshakes.messenger;
    this.table = handshakes.table;
    this.hello = hello;
    this.endingsAtHello = table.endings();
    this.peer = peer;
    this.remote = remote;
    this.policy = messenger.settings().acceptPolicy(hello.type());
    this.instance = new PeerInstance(hello, peer.certificate().orElse(null), hello.lane());
    boolean isSelf = hello.instance() == messenger.instance();
    this.token = isSelf ? hello.token().twin() : hello.token();
    boolean symmetric =
        hello.has(Greeting.SYMMETRIC) && hello.has(Greeting.LOSSLESS) && policy.isPeer() && !isSelf;
    this.peerAddress = symmetric ? dialBackAddress(messenger, hello, peer, remote) : null;
  }

  Greeting hello() {
    return hello;
  }

  Peer peer() {
    return peer;
  }

  Token token() {
    return token;
  }

  int agreedFlags() {
    return (hello.flags() & Greeting.LOSSLESS) | (peerAddress == null ? 0 : Greeting.SYMMETRIC);
  }

  /** Returns the connection that has this session, or else that stands for this peer. */
  @Nullable Lifecycle find() {
    Lifecycle found = table.byToken(token);
    if (found != null || peerAddress == null || hello.has(Greeting.RESUMING)) {
      return found;
    }
    found = table.byInstance(instance);
    return found != null ? found : table.byAddress(peerAddress, hello.lane());
  }

  /**
   * Returns why the link may not have {@code found}, or a new connection if that is null. Returns
   * null if it may.
   */
  @Nullable Refusal vet(@Nullable Lifecycle found, boolean atSync) {
    return found == null ? vetNew() : vetExisting(found, atSync);
  }

  /**
   * Makes {@code found} the one connection for this run of the peer. Returns false if another
   * already is.
   */
  boolean claim(Lifecycle found) {
    return peerAddress == null
        || table.claim(instance, found) == found
        || hello.has(Greeting.RESUMING);
  }

  /**
   * Returns a new connection, or null if another worker has just made this peer's, or the last
   * allowed.
   */
  @Nullable Lifecycle create(String scheme) {
    int most = messenger.settings().maxConnections;
    if (peerAddress == null) {
      return table.add(handshakes.newConnection(policy, Addresses.of(scheme, remote), null), most);
    }
    Lifecycle made =
        handshakes.newConnection(
            policy, peerAddress, new DialTarget(peerAddress, null, hello.lane(), hello.worker()));
    return table.addPeer(made, instance, most) == made ? made : null;
  }

  private @Nullable Refusal vetNew() {
    int most = messenger.settings().maxConnections;
    // This comes first, since a remote reset would tell the dialler that this end is back.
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
    if (hello.has(Greeting.LOSSLESS) && !policy.isLossless()) {
      return new Refusal(
          Refusal.REJECTED,
          "a lossless session was asked for, but its policy for type '%s' is %s"
              .formatted(hello.type(), policy));
    }
    return null;
  }

  private @Nullable Refusal vetExisting(Lifecycle found, boolean atSync) {
    if (!mayHave(found)) {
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
    // A live peer that dials again, from another of its addresses, gets as far as the WELCOME. That
    // tells it whom it has reached, and it then uses the session that it has.
    if ((atSync || table.byInstance(instance) != found) && wouldOustLivePeer(found)) {
      return new Refusal(Refusal.BUSY, "another peer has that address");
    }
    return null;
  }

  /** A token is not enough: only the peer that began a session may resume it. */
  private boolean mayHave(Lifecycle found) {
    Peer known = found.status().peer();
    if (known != null && table.byToken(token) == found) {
      return known.name().equals(peer.name())
          && known.type().equals(peer.type())
          && Admission.isCertifiedAs(known, peer.certificate().orElse(null));
    }
    // It was found by its address, as after a restart. So it must pass the checks that dialling
    // that address would make.
    DialTarget target = found.status().target();
    String wanted = target == null ? null : target.type();
    return (known == null || known.type().equals(hello.type()))
        && (wanted == null || handshakes.admission.objectionTo(hello, peer, wanted) == null);
  }

  /**
   * A newcomer with another identity, or without TLS from another host, must wait for the old link
   * to die.
   */
  private boolean wouldOustLivePeer(Lifecycle found) {
    InetSocketAddress linked = found.linkedTo();
    Peer known = found.status().peer();
    if (linked == null || known == null || found.token().equals(token)) {
      return false;
    }
    return peer.certificate().isPresent()
        ? !Admission.isCertifiedAs(known, peer.certificate().get())
        : !linked.getAddress().equals(remote.getAddress());
  }

  /** Returns the address that the peer advertises, unless this end cannot or may not dial that. */
  private static @Nullable Address dialBackAddress(
      MessengerContext messenger, Greeting hello, Peer peer, InetSocketAddress remote) {
    Address address;
    try {
      address = Address.parse(hello.address());
      messenger.transports().schemesFor(address);
      InetAddress host = Addresses.literal(address);
      if (host != null && host.isAnyLocalAddress()) {
        address =
            Addresses.of(
                address.scheme(), new InetSocketAddress(remote.getAddress(), address.port()));
      }
    } catch (IllegalArgumentException cannotBeDialled) {
      return null;
    }
    TlsConfig tls = messenger.settings().tls;
    X509Certificate certificate = peer.certificate().orElse(null);
    if (tls != null
        && certificate != null
        && !tls.allowsAddress(certificate, address.host(), Addresses.literal(address))) {
      messenger
          .warnings()
          .warn(
              Warning.ADDRESS_NOT_CERTIFIED,
              "The certificate of '%s' does not name %s, so it is served as a client and never dialled. Have it advertise a name that its certificate has."
                  .formatted(hello.name(), address.host()));
      return null;
    }
    return address.scheme().equals(Transports.SELF) ? null : address;
  }
}
