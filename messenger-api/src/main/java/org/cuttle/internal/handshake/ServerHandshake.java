package org.cuttle.internal.handshake;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import javax.net.ssl.SSLException;
import org.cuttle.internal.frame.CorruptFrameException;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.Refusal;
import org.cuttle.internal.frame.Token;
import org.cuttle.internal.lifecycle.Lifecycle;
import org.cuttle.internal.link.FramedLink;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.settings.Addresses;
import org.cuttle.internal.status.Node;
import org.cuttle.internal.text.Text;
import org.cuttle.internal.worker.Timer;
import org.cuttle.metrics.Counter;
import org.jspecify.annotations.Nullable;

/**
 * The acceptor's side of one handshake: HELLO in, WELCOME out, SYNC in, SYNC out. If the messenger
 * has a secret or an authenticator, a {@link Verifier} authenticates the dialler between HELLO and
 * WELCOME. Nothing changes until the dialler's SYNC arrives, so a stale, broken or foreign HELLO
 * leaves every session as it was. Only the link's worker may use it.
 */
final class ServerHandshake implements FramedLink.Owner {
  private final Handshakes handshakes;
  private final FramedLink link;
  private final Timer timeout;
  private @Nullable InetSocketAddress remote;
  private @Nullable Verifier verifier;
  private @Nullable SessionRequest request;

  /** When the dialler's token expires. */
  private long expiryNanos = Timer.NEVER;

  /** The connection that the HELLO was for, and how many links it had had by then. */
  private @Nullable Lifecycle welcomed;

  private long linksAtWelcome;
  private long syncsAtWelcome;

  /** The connection that this link has begun to change. */
  private @Nullable Lifecycle joined;

  ServerHandshake(Handshakes handshakes, String scheme) {
    this.handshakes = handshakes;
    this.link = handshakes.newLink(scheme);
    this.timeout =
        handshakes.context.worker().newTimer(() -> link.onFailure(handshakes.timedOut()));
  }

  void start(FramedLink.Opener opener) throws IOException {
    link.open(this, opener, null);
    remote = link.remoteAddress();
    timeout.fireAt(handshakes.deadlineNanos());
  }

  void abort() {
    finish();
    link.close();
  }

  void makeWay() {
    report(
        Counter.HANDSHAKES_DROPPED, "its handshake was the oldest when maxHandshakes was reached");
    abort();
  }

  @Override
  public void admit(Header header) throws ProtocolException {
    if (verifier != null && request == null) {
      link.admitAuthentication(header);
    } else if (header.kind != (request == null ? Header.HELLO : Header.SYNC)) {
      throw new ProtocolException("it does not follow Cuttle's handshake");
    }
  }

  @Override
  public void onFrame(Header header, ByteBuffer bytes, int frontAt) throws IOException {
    ByteBuffer body = FramedLink.body(header, bytes, frontAt);
    if (header.isAboutAuthentication()) {
      link.onAuthentication(header.kind, body);
    } else {
      refuseIf(request == null ? onHello(body) : onSync(request, body));
    }
  }

  @Override
  public void onFailure(IOException cause) {
    finish();
    if (cause instanceof SocketTimeoutException) {
      report(Counter.HANDSHAKES_DROPPED, Text.describe(cause));
    } else if (cause instanceof ProtocolException
        || cause instanceof CorruptFrameException
        || cause instanceof SSLException) {
      report(Counter.STRANGERS_REFUSED, Text.describe(cause));
    }
  }

  /**
   * Refuses a dialler that speaks TLS. The dialler cannot read the refusal, but can tell from its
   * bytes that this end has no TLS.
   */
  @Override
  public boolean onUnexpectedTls(String cause) {
    refuseIf(new Refusal(Refusal.REJECTED, cause));
    return true;
  }

  @Override
  public void onEngineFailure(Throwable thrown) {
    finish();
    if (joined != null) {
      joined.supervisor().abort(thrown);
    }
  }

  private @Nullable Refusal onHello(ByteBuffer body) throws IOException {
    Greeting hello;
    try {
      hello = Greeting.decode(body.duplicate().order(body.order()));
    } catch (ProtocolException e) {
      return new Refusal(Refusal.REJECTED, Text.describe(e));
    }
    GreetedPeer peer = handshakes.peerOf(hello, link);
    int demands = link.isInProcess() ? 0 : Verifier.demandsOf(handshakes.messenger.settings());

    // A node of another cluster has another secret too, but the cluster's name is the better clue.
    if (demands == 0 || handshakes.admission.objectionToCluster(hello) != null) {
      return welcome(hello, peer);
    }
    verifier = new Verifier(handshakes, link, peer);
    link.setAuthentication(verifier);
    Token nonce = Token.random(handshakes.messenger.random());
    verifier.challenge(
        body,
        handshakes.greeting(nonce, demands, hello.lane(), link.remoteAddress().getAddress()),
        outcome -> onVerified(hello, outcome));
    return null;
  }

  private void onVerified(Greeting hello, Verifier.Outcome outcome) throws IOException {
    Refusal refusal = outcome.refusal();
    if (refusal == null) {
      expiryNanos = outcome.expiryNanos(handshakes.context.worker().nowNanos());
      refusal = welcome(hello, outcome.peer());

      // If the token is why the peer is not admitted, the dialler may yet come with a better one.
      if (refusal == null
          || refusal.reason() != Refusal.REJECTED
          || outcome.peer().principal().isEmpty()) {
        refuseIf(refusal);
        return;
      }
      refusal = new Refusal(Refusal.UNAUTHENTICATED, refusal.text());
    }
    report(
        Counter.CREDENTIALS_REFUSED,
        refusal.text() + " (it says that it is " + outcome.peer() + ")");
    sendRefusal(refusal);
  }

  private @Nullable Refusal welcome(Greeting hello, GreetedPeer peer) throws IOException {
    String objection = handshakes.admission.objectionTo(hello, peer, null);
    if (objection != null) {
      return new Refusal(Refusal.REJECTED, objection);
    }
    request = new SessionRequest(handshakes, hello, peer, link);
    welcomed = request.find();
    Refusal refusal = request.vet(welcomed, false);
    if (refusal == null) {
      linksAtWelcome = welcomed == null ? 0 : welcomed.status().links();
      syncsAtWelcome = welcomed == null ? 0 : welcomed.syncs();
      link.send(Header.WELCOME, proved(Header.WELCOME, request.welcome().encode()));
    }
    return refusal;
  }

  private @Nullable Refusal onSync(SessionRequest request, ByteBuffer positions)
      throws IOException {
    request.checkProof(positions);
    Lifecycle found = request.find();
    Refusal refusal = request.vet(found, true);
    if (refusal != null) {
      return refusal;
    }
    Refusal overtaken = new Refusal(Refusal.BUSY, "another link got there first");
    if (found != null) {
      // If this end has since offered a new session on a link of its own, the peer may have taken
      // that. Each end would then hold the other's.
      boolean crossed =
          !found.isEstablished() && found.syncs() != (found == welcomed ? syncsAtWelcome : 0);
      if (crossed
          || found.status().links() != (found == welcomed ? linksAtWelcome : 0)
          || !request.claim(found)) {
        return overtaken;
      }
      joined = found;
      // This ends the connection, if its peer has restarted and its policy does not let it go on.
      found.join(request.token());
    }
    Lifecycle connection = found == null || found.hasEnded() ? request.create() : found;
    joined = connection;
    if (connection == null) {
      return overtaken;
    }
    finish();
    Greeting hello = request.hello();
    connection.join(request.token());
    var _ = connection.adoptPolicyFor(hello.type());
    if (expiryNanos != Timer.NEVER) {
      new Renewal(handshakes, link, requireNonNull(verifier), connection, hello, request.peer())
          .expireAt(expiryNanos);
    }
    link.gather()
        .addControl(Header.SYNC, 0, connection.leaveLink(Node.of(hello, link.peerCertificate())));
    connection.onLinked(link, hello, request.peer(), hello.has(Greeting.LOSSLESS), positions);
    link.write();
    return null;
  }

  private void refuseIf(@Nullable Refusal refusal) {
    if (refusal == null) {
      return;
    }
    if (refusal.reason() == Refusal.REJECTED) {
      report(Counter.STRANGERS_REFUSED, refusal.text());
    } else if (refusal.reason() == Refusal.FULL) {
      report(Counter.CONNECTIONS_REFUSED, refusal.text());
    }
    sendRefusal(refusal);
  }

  private void sendRefusal(Refusal refusal) {
    finish();
    MessengerContext messenger = handshakes.messenger;
    ByteBuffer body = refusal.from(messenger.instance(), messenger.settings().name).encode();
    link.queue(Header.REFUSE, 0, proved(Header.REFUSE, body));
    link.closeAfterPeer();
  }

  /**
   * Queues this end's proof of the secret, if one is due, and returns the body that is to follow.
   */
  private ByteBuffer proved(int kind, ByteBuffer body) {
    if (verifier != null) {
      verifier.prove(kind, body);
    }
    return body;
  }

  private void report(Counter counter, String cause) {
    handshakes
        .context
        .drivers()
        .reportRefusal(counter, Addresses.of(link.scheme(), requireNonNull(remote)), cause);
  }

  private void finish() {
    timeout.cancel();
    handshakes.onFinished(this);
  }
}
