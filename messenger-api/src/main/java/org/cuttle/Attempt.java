package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import javax.net.ssl.SSLHandshakeException;
import org.cuttle.frame.Greeting;
import org.cuttle.frame.Header;
import org.cuttle.frame.Refusal;
import org.cuttle.transport.Driver;
import org.cuttle.worker.Timer;
import org.jspecify.annotations.Nullable;

/** The dialler's side of one handshake: HELLO out, WELCOME in, SYNC out, SYNC in. Its worker's. */
final class Attempt implements Wire.Owner {
  /** Exactly one of these is called, unless the attempt is aborted. */
  interface Outcome {
    void onSynced(Wire wire, Greeting welcome, ByteBuffer positions);

    void onRefused(Refusal refusal);

    /** The peer is one whose session another connection has. */
    void onKnownPeer(Connection original);

    void onFailed(IOException cause, boolean hadOpened);
  }

  private final Connection connection;
  private final Station station;
  private final Target target;
  private final Outcome outcome;
  private final Timer timeout;
  private @Nullable Wire wire;
  private @Nullable Greeting welcome;
  private boolean opened;

  Attempt(Connection connection, Target target, Outcome outcome) {
    this.connection = connection;
    this.station = connection.station;
    this.target = target;
    this.outcome = outcome;
    this.timeout = station.worker.newTimer(connection.guard(this::onTimeout));
  }

  void dial(String scheme, InetSocketAddress address, int workerHint) {
    wire = new Wire(station, scheme, this);
    timeout.fireAt(station.worker.nowNanos() + station.engine.settings.handshakeNanos);
    try {
      Driver driver = station.driver(scheme);
      wire.open(handler -> driver.dial(address, workerHint, handler), target.address().host());
    } catch (IOException e) {
      onFailure(e);
    } catch (RuntimeException e) {
      // The JDK refuses some addresses in this way, such as IPv6 ones on a host that has none.
      onFailure(new IOException(e.toString(), e));
    }
  }

  boolean hasOpened() {
    return opened;
  }

  void abort() {
    timeout.cancel();
    wire().close();
  }

  @Override
  public void onOpen() {
    opened = true;
    Lifecycle lifecycle = connection.lifecycle;
    Peer known = lifecycle.status.peer;
    if (lifecycle.isEstablished()
        && known != null
        && !known.isCertifiedAs(wire().peerCertificate())) {
      // Whoever has that address now must not learn the session's token.
      refused(new Refusal(Refusal.UNKNOWN_SESSION, "its certificate is somebody else's"));
      return;
    }
    int flags =
        (connection.policy.lossless ? Greeting.LOSSLESS : 0)
            | (connection.policy.role == Policy.Role.PEER ? Greeting.SYMMETRIC : 0)
            | (lifecycle.isEstablished() ? Greeting.RESUMING : 0);
    try {
      wire()
          .send(Header.HELLO, station.greeting(lifecycle.token(), flags, connection.lane).encode());
    } catch (IOException e) {
      onFailure(e);
    }
  }

  @Override
  public void admit(Header header) throws ProtocolException {
    if (header.kind != Header.REFUSE
        && header.kind != (welcome == null ? Header.WELCOME : Header.SYNC)) {
      throw new ProtocolException("it does not follow Cuttle's handshake");
    }
  }

  @Override
  public void onFrame(Header header, ByteBuffer bytes, int frontAt) throws IOException {
    ByteBuffer body = Wire.body(header, bytes, frontAt);
    if (header.kind == Header.REFUSE) {
      refused(Refusal.decode(body));
    } else if (welcome != null) {
      timeout.cancel();
      outcome.onSynced(wire(), welcome, body);
    } else {
      welcome = Greeting.decode(body);
      String objection =
          target.type() != null && !target.type().equals(welcome.type())
              ? "its type is '%s', not '%s'".formatted(welcome.type(), target.type())
              : Admission.objectionTo(
                  station.engine,
                  welcome,
                  new Peer(welcome, wire().peerCertificate()),
                  target.type() != null);
      if (objection != null) {
        refused(new Refusal(Refusal.REJECTED, objection));
      } else {
        sync(welcome);
      }
    }
  }

  @Override
  public void onFailure(IOException cause) {
    abort();
    boolean hadOpened =
        (opened || wire().hasCarriedBytes())
            && !(cause instanceof SocketTimeoutException || cause instanceof SSLHandshakeException);
    connection.lifecycle.failures.run(() -> outcome.onFailed(cause, hadOpened));
  }

  @Override
  public void onEngineFailure(Throwable thrown) {
    connection.lifecycle.failures.abort(thrown);
  }

  /**
   * Nothing has changed at the acceptor yet, so a second session with one peer can still be
   * avoided.
   */
  private void sync(Greeting welcome) throws IOException {
    Connection holder =
        welcome.has(Greeting.SYMMETRIC)
                && connection.policy.role == Policy.Role.PEER
                && !connection.lifecycle.isEstablished()
            ? station.engine.directory.claim(
                new PeerRun(welcome, wire().peerCertificate(), connection.lane), connection)
            : connection;
    if (holder == connection) {
      wire().send(Header.SYNC, connection.lifecycle.leaveLink(welcome));
    } else {
      abort();
      outcome.onKnownPeer(holder);
    }
  }

  private void refused(Refusal refusal) {
    abort();
    outcome.onRefused(refusal);
  }

  private void onTimeout() {
    long millis = station.engine.settings.handshakeNanos / 1_000_000;
    onFailure(new SocketTimeoutException("no handshake within " + millis + " ms"));
  }

  private Wire wire() {
    return requireNonNull(wire);
  }
}
