package org.cuttle;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.security.cert.X509Certificate;
import javax.net.ssl.SSLException;
import org.cuttle.frame.CorruptFrameException;
import org.cuttle.frame.Greeting;
import org.cuttle.frame.Header;
import org.cuttle.frame.Refusal;
import org.cuttle.frame.Token;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.Driver;
import org.cuttle.transport.Incoming;
import org.cuttle.worker.Timer;
import org.jspecify.annotations.Nullable;

/**
 * The acceptor's side of one handshake: HELLO in, WELCOME out, SYNC in, SYNC out. Nothing changes
 * until the dialler's SYNC, so a stale, broken or foreign HELLO leaves every session as it was.
 * Owned by its worker.
 */
final class Acceptance implements Wire.Owner {
  private final Station station;
  private final Engine engine;
  private final Wire wire;
  private final Timer timeout;
  private Address remote;
  private @Nullable Greeting hello;

  /** The connection that the HELLO was for, and how many links it had had by then. */
  private @Nullable Connection welcomed;

  private long linksAtWelcome;

  /** The connection that this link has begun to change. */
  private @Nullable Connection joined;

  @SuppressWarnings("NullAway") // The wire stores this reference, and open() sets the address.
  private Acceptance(Station station, String scheme) {
    this.station = station;
    this.engine = station.engine;
    this.wire = new Wire(station, scheme, this);
    this.timeout = station.worker.newTimer(this::onTimeout);
  }

  static void start(Station station, String scheme, Incoming incoming) {
    Driver driver;
    try {
      driver = station.driver(scheme);
    } catch (IOException e) {
      incoming.discard();
      station.engine.warnings.warn(
          Warnings.Kind.CANNOT_ACCEPT, "Cannot accept a " + scheme + " link: " + e.getMessage());
      return;
    }
    new Acceptance(station, scheme).open(driver, incoming);
  }

  void abort() {
    finish();
    wire.close();
  }

  void makeWay() {
    station.reportRefusal(
        Counter.HANDSHAKES_DROPPED,
        remote.toString(),
        "its handshake was the oldest when maxHandshakes was reached");
    abort();
  }

  @Override
  public void admit(Header header) throws ProtocolException {
    if (header.kind != (hello == null ? Header.HELLO : Header.SYNC)) {
      throw new ProtocolException("it does not follow Cuttle's handshake");
    }
  }

  @Override
  public void onFrame(Header header, ByteBuffer bytes, int frontAt) throws IOException {
    ByteBuffer body = Wire.body(header, bytes, frontAt);
    if (hello != null) {
      onSync(hello, body);
      return;
    }
    try {
      hello = Greeting.decode(body);
    } catch (ProtocolException e) {
      refuse(new Refusal(Refusal.REJECTED, Causes.describe(e)));
      return;
    }
    String objection = Admission.objectionTo(engine, hello, peer(hello), false);
    if (objection != null) {
      refuse(new Refusal(Refusal.REJECTED, objection));
      return;
    }
    welcomed = find(hello);
    if (vet(hello, welcomed, false)) {
      linksAtWelcome = welcomed == null ? 0 : welcomed.lifecycle.status.links.get();
      int agreed =
          (hello.flags() & Greeting.LOSSLESS)
              | (peerAddress(hello) == null ? 0 : Greeting.SYMMETRIC);
      wire.send(Header.WELCOME, station.greeting(hello.token(), agreed, hello.lane()).encode());
    }
  }

  @Override
  public void onFailure(IOException cause) {
    finish();
    if (cause instanceof SocketTimeoutException) {
      station.reportRefusal(Counter.HANDSHAKES_DROPPED, remote.toString(), Causes.describe(cause));
    } else if (cause instanceof ProtocolException
        || cause instanceof CorruptFrameException
        || cause instanceof SSLException) {
      station.reportRefusal(Counter.STRANGERS_REFUSED, remote.toString(), Causes.describe(cause));
    }
  }

  @Override
  public void onEngineFailure(Throwable thrown) {
    finish();
    if (joined != null) {
      joined.lifecycle.failures.abort(thrown);
    }
  }

  private void open(Driver driver, Incoming incoming) {
    try {
      wire.open(handler -> incoming.open(driver, handler), null);
    } catch (IOException e) {
      engine.warnings.warn(
          Warnings.Kind.CANNOT_ACCEPT,
          "Cannot accept a " + wire.scheme + " link: " + e.getMessage());
      return;
    }
    remote = Address.of(wire.scheme, wire.remoteAddress());
    timeout.fireAt(station.worker.nowNanos() + engine.settings.handshakeNanos);
    station.add(this);
  }

  private void onSync(Greeting hello, ByteBuffer positions) throws IOException {
    Connection found = find(hello);
    if (!vet(hello, found, true)) {
      return;
    }
    PeerRun run = peerAddress(hello) == null ? null : runOf(hello);
    if (found != null
        && (found.lifecycle.status.links.get() != (found == welcomed ? linksAtWelcome : 0)
            || (run != null
                && engine.directory.claim(run, found) != found
                && !hello.has(Greeting.RESUMING)))) {
      refuse(new Refusal(Refusal.BUSY, "another link got there first"));
      return;
    }
    Token token = tokenOf(hello);
    joined = found;
    if (found != null) {
      found.lifecycle.join(token);
    }
    Connection connection = found == null || found.lifecycle.hasEnded() ? create(hello) : found;
    joined = connection;
    if (connection == null) {
      refuse(new Refusal(Refusal.BUSY, "another link got there first"));
      return;
    }
    finish();
    connection.lifecycle.join(token);
    wire.gather().addControl(Header.SYNC, connection.lifecycle.leaveLink(hello));
    connection.lifecycle.onLinked(wire, hello, hello.has(Greeting.LOSSLESS), positions);
    wire.write();
  }

  /** Returns the connection that has this session, or else that stands for this peer. */
  private @Nullable Connection find(Greeting hello) {
    Connection found = engine.directory.byToken(tokenOf(hello));
    Address peerAddress = peerAddress(hello);
    if (found != null || peerAddress == null || hello.has(Greeting.RESUMING)) {
      return found;
    }
    found = engine.directory.byRun(runOf(hello));
    return found != null ? found : engine.directory.byAddress(peerAddress, hello.lane());
  }

  private PeerRun runOf(Greeting hello) {
    return new PeerRun(hello, wire.peerCertificate(), hello.lane());
  }

  /**
   * Refuses the link, and returns false, unless it may have {@code found} or a new connection. A
   * live peer that dials again, from another of its addresses, is welcomed so that it learns whom
   * it has reached.
   */
  private boolean vet(Greeting hello, @Nullable Connection found, boolean atSync) {
    Policy policy = engine.settings.acceptPolicy(hello.type());
    if (found != null && !mayHave(found, hello)) {
      refuse(new Refusal(Refusal.REJECTED, "that session is somebody else's"));
    } else if (found != null && found.station != station) {
      refuse(new Refusal(Refusal.WRONG_WORKER, found.station.index, "another worker has it"));
    } else if (found != null && found.lifecycle.hasEnded()) {
      refuse(new Refusal(Refusal.BUSY, "the session is ending"));
    } else if (found != null && outranks(found, hello)) {
      refuse(new Refusal(Refusal.BUSY, "it is dialling this way too"));
    } else if (found != null
        && (atSync || engine.directory.byRun(runOf(hello)) != found)
        && wouldOustLivePeer(found, hello)) {
      refuse(new Refusal(Refusal.BUSY, "another peer has that address"));
    } else if (found == null && hello.has(Greeting.RESUMING)) {
      refuse(new Refusal(Refusal.UNKNOWN_SESSION, "it does not know the session"));
    } else if (found == null && engine.isClosing()) {
      refuse(new Refusal(Refusal.BUSY, "it is shutting down"));
    } else if (found == null && engine.directory.isFull(engine.settings.maxConnections)) {
      refuse(
          new Refusal(
              Refusal.FULL, "maxConnections is reached, at " + engine.settings.maxConnections));
    } else if (found == null && hello.has(Greeting.LOSSLESS) && !policy.lossless) {
      String text =
          "a lossless session was asked for, but its policy for type '%s' is %s"
              .formatted(hello.type(), policy);
      refuse(new Refusal(Refusal.REJECTED, text));
    } else {
      return true;
    }
    return false;
  }

  /** A token is not enough: only the peer that began a session may resume it. */
  private boolean mayHave(Connection found, Greeting hello) {
    Peer known = found.lifecycle.status.peer;
    if (known != null && engine.directory.byToken(tokenOf(hello)) == found) {
      return known.isSameAs(peer(hello));
    }
    // It has only the address, as after a restart. It must be what dialling that would have to
    // reach.
    String wanted = found.target == null ? null : found.target.type();
    return (known == null || known.type().equals(hello.type()))
        && (wanted == null
            || (wanted.equals(hello.type())
                && Admission.objectionTo(engine, hello, peer(hello), true) == null));
  }

  /**
   * A newcomer with another identity, or without TLS from another host, must wait for the old link
   * to die.
   */
  private boolean wouldOustLivePeer(Connection found, Greeting hello) {
    InetSocketAddress linked = found.lifecycle.linkedTo();
    Peer known = found.lifecycle.status.peer;
    if (linked == null || known == null || found.lifecycle.token().equals(tokenOf(hello))) {
      return false;
    }
    return wire.peerCertificate() != null
        ? !known.isCertifiedAs(wire.peerCertificate())
        : !linked.getAddress().equals(wire.remoteAddress().getAddress());
  }

  private Peer peer(Greeting hello) {
    return new Peer(hello, wire.peerCertificate());
  }

  /** When both ends dial at once, both let the link of the higher instance number win. */
  private boolean outranks(Connection found, Greeting hello) {
    return found.lifecycle.isGreeting() && engine.instance > hello.instance();
  }

  /**
   * Returns a new connection, or null if another worker has just made this peer's, or the last
   * allowed.
   */
  private @Nullable Connection create(Greeting hello) {
    Policy policy = engine.settings.acceptPolicy(hello.type());
    Address peerAddress = peerAddress(hello);
    if (peerAddress == null) {
      return engine.directory.add(
          new Connection(station, policy, remote, null), engine.settings.maxConnections);
    }
    Connection made =
        new Connection(
            station,
            policy,
            peerAddress,
            new Target(peerAddress, null, hello.lane(), hello.worker()));
    return engine.directory.addPeer(made, runOf(hello), engine.settings.maxConnections) == made
        ? made
        : null;
  }

  /** Returns where to dial the peer, if the session is one that either end may dial. */
  private @Nullable Address peerAddress(Greeting hello) {
    if (!hello.has(Greeting.SYMMETRIC)
        || !hello.has(Greeting.LOSSLESS)
        || hello.instance() == engine.instance
        || engine.settings.acceptPolicy(hello.type()).role != Policy.Role.PEER) {
      return null;
    }
    try {
      Address said = Address.parse(hello.address());
      engine.transports.schemesFor(said);
      InetAddress host = said.literal();
      boolean wildcard = host != null && host.isAnyLocalAddress();
      Address address = wildcard ? new Address(said.scheme(), remote.host(), said.port()) : said;
      X509Certificate certificate = wire.peerCertificate();
      Tls tls = engine.settings.tls;
      boolean vouchedFor =
          tls == null || certificate == null || tls.allowsAddress(certificate, address);
      if (!vouchedFor) {
        engine.warnings.warn(
            Warnings.Kind.ADDRESS_NOT_CERTIFIED,
            "The certificate of '%s' does not name %s, so it is served as a client and never dialled. Have it advertise a name that its certificate has."
                .formatted(hello.name(), address.host()));
      }
      return vouchedFor && !said.scheme().equals(Transports.SELF) ? address : null;
    } catch (IllegalArgumentException cannotBeDialled) {
      return null;
    }
  }

  private Token tokenOf(Greeting hello) {
    return hello.instance() == engine.instance ? hello.token().twin() : hello.token();
  }

  private void refuse(Refusal refusal) {
    finish();
    if (refusal.reason() == Refusal.REJECTED || refusal.reason() == Refusal.FULL) {
      station.reportRefusal(
          refusal.reason() == Refusal.FULL
              ? Counter.CONNECTIONS_REFUSED
              : Counter.STRANGERS_REFUSED,
          remote.toString(),
          refusal.text());
    }
    wire.gather().addControl(Header.REFUSE, refusal.encode());
    wire.closeAfterPeer();
  }

  private void onTimeout() {
    long millis = engine.settings.handshakeNanos / 1_000_000;
    wire.onFailure(new SocketTimeoutException("no handshake within " + millis + " ms"));
  }

  private void finish() {
    timeout.cancel();
    station.remove(this);
  }
}
