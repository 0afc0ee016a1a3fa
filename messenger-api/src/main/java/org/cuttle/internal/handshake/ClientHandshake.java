package org.cuttle.internal.handshake;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.util.function.Consumer;
import javax.net.ssl.SSLHandshakeException;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.InstanceKey;
import org.cuttle.internal.frame.Refusal;
import org.cuttle.internal.lifecycle.Lifecycle;
import org.cuttle.internal.lifecycle.PeerInstance;
import org.cuttle.internal.link.FramedLink;
import org.cuttle.internal.settings.ConnectionPolicy;
import org.cuttle.internal.status.DialTarget;
import org.cuttle.internal.status.Node;
import org.cuttle.internal.worker.Timer;
import org.cuttle.transport.Driver;
import org.jspecify.annotations.Nullable;

/**
 * The dialler's side of one handshake: HELLO out, WELCOME in, SYNC out, SYNC in. Only its worker
 * may use it.
 */
final class ClientHandshake implements FramedLink.Owner {
  /** Exactly one of these is called, unless the handshake is aborted. */
  interface Outcome {
    void onSynced(FramedLink link, Greeting welcome, ByteBuffer positions);

    void onRefused(Refusal refusal);

    /** The peer is one whose session another connection has. */
    void onKnownPeer(Lifecycle original);

    /** The peer's type has a policy that needs another HELLO. */
    void onPolicyChanged();

    /**
     * The handshake failed. {@code brokeMidway} says that the peer was there, so another try may
     * well succeed.
     */
    void onFailed(IOException cause, boolean brokeMidway);
  }

  private final Handshakes handshakes;
  private final Lifecycle connection;
  private final DialTarget target;
  private final PeerSearch search;
  private final Outcome outcome;
  private final Consumer<Greeting> onWelcomed;
  private final FramedLink link;
  private final Timer timeout;
  private @Nullable Greeting welcome;
  private boolean greeting;

  ClientHandshake(
      Handshakes handshakes,
      Lifecycle connection,
      DialTarget target,
      PeerSearch search,
      String scheme,
      Outcome outcome,
      Consumer<Greeting> onWelcomed) {
    this.onWelcomed = onWelcomed;
    this.handshakes = handshakes;
    this.connection = connection;
    this.target = target;
    this.search = search;
    this.outcome = outcome;
    this.link = handshakes.newLink(scheme);
    this.timeout = connection.supervisor().newTimer(() -> onFailure(handshakes.timedOut()));
  }

  void dial(InetSocketAddress address, int workerHint) {
    timeout.fireAt(handshakes.deadlineNanos());
    try {
      Driver driver = handshakes.context.drivers().get(link.scheme());
      link.open(
          this, handler -> driver.dial(address, workerHint, handler), target.address().host());
    } catch (IOException e) {
      onFailure(e);
    } catch (RuntimeException e) {
      // The JDK refuses some addresses in this way, such as IPv6 ones on a host that has none.
      onFailure(new IOException(e.toString(), e));
    }
  }

  boolean isGreeting() {
    return greeting;
  }

  boolean hasOpened() {
    return link.hasOpened();
  }

  void abort() {
    timeout.cancel();
    link.close();
    if (link.hasOpened()) {
      connection.status().onPeerReached();
    }
  }

  @Override
  public void onOpen() {
    greeting = true;
    ConnectionPolicy policy = connection.status().policy();
    int flags =
        (policy.isLossless() ? Greeting.LOSSLESS : 0)
            | (policy.isPeer() ? Greeting.SYMMETRIC : 0)
            | (connection.isEstablished() ? Greeting.RESUMING : 0);
    try {
      search.checkCertificate(link.peerCertificate());
      InetAddress remote = link.remoteAddress().getAddress();
      link.send(
          Header.HELLO,
          handshakes.greeting(connection.token(), flags, target.lane(), remote).encode());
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
    ByteBuffer body = FramedLink.body(header, bytes, frontAt);
    if (header.kind == Header.REFUSE) {
      Refusal refusal = Refusal.decode(body);
      if (!refusal.name().isEmpty()) {
        search.check(Node.of(refusal.instance(), refusal.name(), link.peerCertificate()));
      }
      refused(refusal);
    } else if (welcome != null) {
      timeout.cancel();
      outcome.onSynced(link, welcome, body);
    } else {
      welcome = Greeting.decode(body);
      search.check(Node.of(welcome, link.peerCertificate()));
      String objection =
          handshakes.admission.objectionTo(
              welcome, handshakes.peerOf(welcome, link), target.type());
      if (objection != null) {
        refused(new Refusal(Refusal.REJECTED, objection));
      } else if (connection.adoptPolicyFor(welcome.type())) {
        abort();
        outcome.onPolicyChanged();
      } else {
        onWelcomed.accept(welcome);
        sync(welcome);
      }
    }
  }

  @Override
  public void onFailure(IOException cause) {
    abort();
    boolean brokeMidway =
        link.hasOpened()
            && !(cause instanceof SocketTimeoutException || cause instanceof SSLHandshakeException);
    connection.supervisor().run(() -> outcome.onFailed(cause, brokeMidway));
  }

  @Override
  public void onEngineFailure(Throwable thrown) {
    connection.supervisor().abort(thrown);
  }

  /**
   * Sends SYNC, unless another connection has this peer's session already. The acceptor changes
   * nothing until it gets SYNC, so this is the last moment at which a second session with one peer
   * can be avoided.
   */
  private void sync(Greeting welcome) throws IOException {
    if (!welcome.has(Greeting.SYMMETRIC) || !connection.status().policy().isPeer()) {
      link.send(Header.SYNC, connection.leaveLink(Node.of(welcome, link.peerCertificate())));
      return;
    }
    InstanceKey.Proofs proofs =
        handshakes.messenger.key().agreeWith(welcome.key(), connection.token());
    proofs.check(Header.WELCOME, welcome.token());
    Lifecycle holder =
        connection.isEstablished()
            ? connection
            : handshakes.table.claim(
                new PeerInstance(welcome, link.peerCertificate(), target.lane()), connection);
    if (holder == connection) {
      link.send(
          Header.SYNC,
          proofs
              .own(Header.SYNC)
              .appendTo(connection.leaveLink(Node.of(welcome, link.peerCertificate()))));
    } else {
      abort();
      outcome.onKnownPeer(holder);
    }
  }

  private void refused(Refusal refusal) {
    abort();
    outcome.onRefused(refusal);
  }
}
