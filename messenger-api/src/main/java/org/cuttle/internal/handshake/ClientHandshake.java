package org.cuttle.internal.handshake;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.util.function.Consumer;
import javax.net.ssl.SSLHandshakeException;
import org.cuttle.FailureKind;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.InstanceKey;
import org.cuttle.internal.frame.Refusal;
import org.cuttle.internal.frame.Transcript;
import org.cuttle.internal.lifecycle.Lifecycle;
import org.cuttle.internal.lifecycle.PeerInstance;
import org.cuttle.internal.link.FramedLink;
import org.cuttle.internal.message.KindMark;
import org.cuttle.internal.settings.ConnectionPolicy;
import org.cuttle.internal.status.DialTarget;
import org.cuttle.internal.status.Node;
import org.cuttle.internal.worker.Timer;
import org.cuttle.transport.Driver;
import org.jspecify.annotations.Nullable;

/**
 * The dialler's side of one handshake: HELLO out, WELCOME in, SYNC out, SYNC in. If a CHALLENGE
 * comes before WELCOME, a {@link Prover} answers it. Only its worker may use it.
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

  private static final Refusal NO_SECRET =
      new Refusal(Refusal.UNPROVED, "it has no secret, and this end requires one");
  private static final Refusal WRONG_PROOF =
      new Refusal(Refusal.UNPROVED, "it cannot prove that it holds the secret");

  private final Handshakes handshakes;
  private final Lifecycle connection;
  private final DialTarget target;
  private final PeerSearch search;
  private final Outcome outcome;
  private final Consumer<Greeting> onWelcomed;
  private final FramedLink link;
  private final Timer timeout;
  private Transcript transcript = Transcript.EMPTY;
  private @Nullable Prover prover;

  /** The peer that the application has admitted on this link, so that it is not asked twice. */
  private @Nullable GreetedPeer admitted;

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
          this, handler -> driver.dial(address, workerHint, handler), target.certificateName());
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
            | (policy.isPeer() && handshakes.messenger.settings().mergesSessions()
                ? Greeting.SYMMETRIC
                : 0)
            | (connection.isEstablished() ? Greeting.RESUMING : 0);
    try {
      search.checkCertificate(link.peerCertificate());
      InetAddress remote = link.remoteAddress().getAddress();
      ByteBuffer hello =
          handshakes.greeting(connection.token(), flags, target.lane(), remote).encode();
      transcript = transcript.and(hello);
      link.send(Header.HELLO, hello);
    } catch (IOException e) {
      onFailure(e);
    }
  }

  @Override
  public void admit(Header header) throws ProtocolException {
    boolean mayChallenge = welcome == null && prover == null;
    if (header.kind == Header.PROOF && welcome == null) {
      link.admitAuthentication(header);
    } else if (header.kind != Header.REFUSE
        && !(header.kind == Header.CHALLENGE && mayChallenge)
        && header.kind != (welcome == null ? Header.WELCOME : Header.SYNC)) {
      throw new ProtocolException("it does not follow Cuttle's handshake");
    }
  }

  @Override
  public void onFrame(Header header, ByteBuffer bytes, int frontAt) throws IOException {
    ByteBuffer body = FramedLink.body(header, bytes, frontAt);
    switch (header.kind) {
      case Header.CHALLENGE -> onChallenge(body);
      case Header.PROOF -> link.onAuthentication(header.kind, body);
      case Header.REFUSE -> onRefusal(isProved(header.kind, body), Refusal.decode(body));
      case Header.WELCOME -> onWelcome(isProved(header.kind, body), Greeting.decode(body));
      default -> {
        timeout.cancel();
        outcome.onSynced(link, requireNonNull(welcome), body);
      }
    }
  }

  @Override
  public void onFailure(IOException cause) {
    abort();
    boolean brokeMidway =
        link.hasOpened()
            && !(cause instanceof SocketTimeoutException
                || cause instanceof SSLHandshakeException
                || KindMark.on(cause) == FailureKind.REFUSED);
    connection.supervisor().run(() -> outcome.onFailed(cause, brokeMidway));
  }

  @Override
  public void onEngineFailure(Throwable thrown) {
    connection.supervisor().abort(thrown);
  }

  private void onChallenge(ByteBuffer body) throws IOException {
    Transcript greetings = transcript.and(body);
    Greeting challenge = Greeting.decode(body);
    search.checkChallenger(challenge);
    if (needsProof() && !challenge.has(Greeting.WANTS_SECRET)) {
      refused(NO_SECRET);
      return;
    }
    // A token goes only to the connection's own peer, and only if the application admits that peer.
    if (challenge.has(Greeting.WANTS_TOKEN) && !admits(challenge)) {
      return;
    }
    prover = new Prover(handshakes, link, challenge, greetings);
    link.setAuthentication(prover);
    prover.start();
  }

  /** Anybody can send a refusal. One that comes with no proof must not end a session. */
  private void onRefusal(boolean isProved, Refusal refusal) throws IOException {
    if (!refusal.name().isEmpty()) {
      search.check(Node.of(refusal.instance(), refusal.name(), link.peerCertificate()));
    }
    refused(
        isProved || refusal.reason() == Refusal.FULL
            ? refusal
            : new Refusal(Refusal.UNAUTHENTICATED, refusal.text()));
  }

  private void onWelcome(boolean isProved, Greeting greeting) throws IOException {
    if (!isProved) {
      refused(prover == null ? NO_SECRET : WRONG_PROOF);
      return;
    }
    welcome = greeting;
    if (prover != null) {
      prover.onAdmitted();
    }
    if (!admits(greeting)) {
      return;
    }
    if (connection.adoptPolicyFor(greeting.type())) {
      abort();
      outcome.onPolicyChanged();
    } else {
      onWelcomed.accept(greeting);
      sync(greeting);
    }
  }

  /** Returns false if the application does not admit the acceptor, which ends the handshake. */
  private boolean admits(Greeting greeting) throws IOException {
    search.check(Node.of(greeting, link.peerCertificate()));
    GreetedPeer peer = handshakes.peerOf(greeting, link);
    String objection =
        peer.equals(admitted)
            ? null
            : handshakes.admission.objectionTo(greeting, peer, target.type());
    admitted = peer;
    if (objection != null) {
      refused(new Refusal(Refusal.UNWANTED, objection));
    }
    return objection == null;
  }

  private boolean needsProof() {
    return handshakes.messenger.settings().secrets != null && !link.isInProcess();
  }

  /** Returns whether a frame is known to come from a holder of the secret, if there is one. */
  private boolean isProved(int kind, ByteBuffer body) {
    return !needsProof() || welcome != null || (prover != null && prover.isProved(kind, body));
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
