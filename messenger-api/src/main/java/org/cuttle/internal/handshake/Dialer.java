package org.cuttle.internal.handshake;

import static java.lang.System.Logger.Level.DEBUG;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.lang.System.Logger;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.util.List;
import javax.net.ssl.SSLHandshakeException;
import org.cuttle.FailureKind;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Refusal;
import org.cuttle.internal.lifecycle.Lifecycle;
import org.cuttle.internal.lifecycle.Redialer;
import org.cuttle.internal.link.FramedLink;
import org.cuttle.internal.message.KindMark;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.settings.Addresses;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.status.DialTarget;
import org.cuttle.internal.status.Node;
import org.cuttle.internal.telemetry.RateLimitedLogger;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.text.Text;
import org.cuttle.internal.worker.Timer;
import org.cuttle.internal.worker.Worker;
import org.cuttle.memory.log.Loggers;
import org.cuttle.transport.TransportUnavailableException;
import org.jspecify.annotations.Nullable;

/**
 * Finds a link for one connection. In each <i>round</i> it resolves the peer's name and starts a
 * {@link Race} among the routes to the peer. If every route fails, it backs off and starts another
 * round. While the connection has a link, it keeps trying for one on a better transport or device,
 * if there is any. Only the connection's worker may use it.
 */
final class Dialer implements Redialer, Race.Listener {
  private static final Logger LOG = Loggers.get("org.cuttle.Connection");
  private static final long FIRST_BACKOFF_NANOS = 5_000_000;
  private static final long MAX_BACKOFF_NANOS = 2_000_000_000;
  private static final int MAX_DOUBLINGS = 20;

  /** A call that waits for a link cuts a backoff short, but to no less than this. */
  private static final long PROMPTED_BACKOFF_NANOS = 100_000_000;

  /**
   * A worker has only so many turns for dials. A dial that takes longer than the handshake time-out
   * divided by this goes on, but gives its turn to another dial.
   */
  private static final int TURNS_PER_TIMEOUT = 10;

  /** A handshake that breaks midway counts as brief trouble, but only this many times in a row. */
  private static final int MAX_BRIEF_ROUNDS = 8;

  /** What to do about a round in which every route failed. */
  private enum Setback {
    /** The trouble looks brief. */
    QUIET,
    /** A lossless connection reports it, but the peer was there and may well answer next time. */
    BROKEN,
    /** A lossless connection reports it, and the peer counts as away. */
    AWAY,
    FINAL
  }

  private final Lifecycle lifecycle;
  private final Handshakes handshakes;
  private final MessengerContext messenger;
  private final Worker worker;
  private final Timer timer;
  private final DialTurns.Turn turn;
  private final Timer turnTimer;
  private final PeerSearch search;

  private final Routes routes;
  private @Nullable Race race;

  /** The route of the link that is being handed to the connection. */
  private @Nullable Route arriving;

  private int workerHint;

  /** Changes with each round and each stop, so that a late answer from the resolver is dropped. */
  private int round;

  private long roundNanos;
  private int failedRounds;

  /** When the current backoff began, or NEVER if there is none. */
  private long backoffSinceNanos = Timer.NEVER;

  /** Whether a call has come since the last round began. */
  private boolean prompted;

  private boolean everStarted;

  Dialer(Handshakes handshakes, Lifecycle lifecycle) {
    DialTarget target = requireNonNull(lifecycle.status().target());
    this.handshakes = handshakes;
    this.messenger = handshakes.messenger;
    this.worker = handshakes.context.worker();
    this.lifecycle = lifecycle;
    this.search = new PeerSearch(handshakes, lifecycle);
    this.workerHint = target.workerHint();
    this.routes =
        new Routes(
            messenger.transports().schemesFor(target.address()),
            messenger.transports().slowRoutes(),
            target.lane());
    this.timer = lifecycle.supervisor().newTimer(this::startRound);
    this.turn = new DialTurns.Turn(() -> timer.fireAt(now()));
    this.turnTimer = lifecycle.supervisor().newTimer(this::endTurn);
  }

  @Override
  public boolean isGreeting() {
    return race != null && race.isGreeting();
  }

  /**
   * Dials at once the first time, and later after a backoff. The backoff's jitter spreads out peers
   * that all lost their links at once.
   */
  @Override
  public void redial() {
    stop();
    routes.onLinkLost(now());
    startRoundAfter(everStarted ? backoffNanos() : 0);
    everStarted = true;
  }

  @Override
  public void hurry() {
    prompted = true;
    if (backoffSinceNanos != Timer.NEVER) {
      timer.fireBy(backoffSinceNanos + PROMPTED_BACKOFF_NANOS);
    }
  }

  @Override
  public void backOff() {
    failedRounds = MAX_DOUBLINGS;
  }

  @Override
  public void stop() {
    round++;
    timer.cancel();
    backoffSinceNanos = Timer.NEVER;
    endTurn();
    if (race != null) {
      race.abort();
      race = null;
    }
  }

  @Override
  public void onLinked(FramedLink link, Greeting peer) {
    String scheme = link.scheme();
    DialTarget target = target();
    stop();
    prompted = false;
    everStarted = true;
    failedRounds = 0;
    workerHint = peer.worker();
    search.onLinked(Node.of(peer, link.peerCertificate()));
    if (lifecycle.status().policy().isPeer()) {
      handshakes.table.onHeard(handshakes.dialBack.addressOf(peer, link), lifecycle);
    }
    InetAddress literal = Addresses.literal(target.address());
    if (arriving == null && literal != null) {
      // The peer has dialled, perhaps before this end knew which transports reach it.
      routes.onResolved(
          List.of(literal),
          target.address().port(),
          messenger.transports().schemesFor(target.address(), literal));
    }
    routes.onLinked(
        scheme,
        arriving,
        each ->
            lifecycle.isLossless() && peer.listensOn(each) && messenger.transports().mayWork(each),
        now());
    String best = routes.bestScheme();
    if (arriving != null && messenger.settings().sourceAddress == null) {
      routes.learn(DialBack.devicesOf(peer, best, link.remoteAddress().getAddress()));
    }
    arriving = null;
    // On the best transport, a lane moves at once to the peer's device that is meant for it. A
    // session that had to fall back to another transport waits a little before it tries a better
    // one.
    lookForBetterAfter(scheme.equals(best) ? 0 : Routes.FIRST_HOLD_DOWN_NANOS);
  }

  @Override
  public void onSynced(FramedLink link, Greeting welcome, ByteBuffer positions) {
    arriving = endRace().winner();
    lifecycle.onLinked(
        link,
        welcome,
        handshakes.peerOf(welcome, link),
        lifecycle.status().policy().isLossless(),
        positions);
  }

  @Override
  public void onKnownPeer(Lifecycle original) {
    endRace();
    lifecycle.mergeInto(original);
  }

  @Override
  public void onPolicyChanged() {
    endRace();
    failedRounds = 0;
    startRoundAfter(0);
  }

  @Override
  public void onRefused(Refusal refusal) {
    endRace();
    IOException cause = new ConnectException(refusal.describe());
    if (refusal.reason() != Refusal.WRONG_WORKER && refusal.reason() != Refusal.BUSY) {
      KindMark.mark(cause, FailureKind.REFUSED);
    }

    if (refusal.reason() == Refusal.WRONG_WORKER || refusal.reason() == Refusal.BUSY) {
      retryLater(cause, failedRounds < MAX_BRIEF_ROUNDS ? Setback.QUIET : lasting());
    } else if (refusal.reason() == Refusal.FULL || lifecycle.isLinked()) {
      // A refusal while the session is linked means that something else has the port on this
      // transport.
      retryLater(cause, lasting());
    } else if (refusal.reason() == Refusal.UNKNOWN_SESSION && lifecycle.isEstablished()) {
      failedRounds = 0; // The peer is up, so the new session need not back off.
      lifecycle.onRemoteReset();
    } else {
      // A secret or a token may soon be put right, so a connection that has been up waits for that.
      boolean mayPass =
          refusal.reason() == Refusal.UNAUTHENTICATED || refusal.reason() == Refusal.UNPROVED;
      retryLater(cause, mayPass && lifecycle.status().links() > 0 ? lasting() : Setback.FINAL);
    }
  }

  @Override
  public void onRouteFailed(Route route, IOException cause, boolean silent) {
    routes.onFailed(route, silent, now());
    if (LOG.isLoggable(DEBUG)) {
      String line =
          "No link to %s by way of %s: %s"
              .formatted(
                  target().address(),
                  Addresses.of(route.scheme(), route.address()),
                  Text.describe(cause));
      RateLimitedLogger.safely(LOG, DEBUG, line, null);
    }
    if (routes.hasFallback() && route.path() != null && !route.isLearnt()) {
      messenger.transports().reportFallback(route.scheme(), cause);
    }
  }

  @Override
  public void onFailed(IOException cause, boolean brokeMidway) {
    endRace();
    if (cause instanceof PeerSearch.AnotherNodeException && !lifecycle.isLinked()) {
      onOthersAnswered(cause);
      return;
    }
    search.onNobodyAnswered();
    if (cause instanceof SSLHandshakeException) {
      KindMark.mark(cause, FailureKind.REFUSED);
    }
    if (brokeMidway && failedRounds < MAX_BRIEF_ROUNDS) {
      retryLater(cause, lifecycle.isLossless() ? Setback.BROKEN : Setback.QUIET);
    } else {
      boolean hopeless =
          cause instanceof SSLHandshakeException
              || (cause instanceof TransportUnavailableException && !routes.hasFallback());
      retryLater(cause, hopeless && lifecycle.status().links() == 0 ? Setback.FINAL : lasting());
    }
  }

  /**
   * Handles a round in which only other nodes answered. Another node may take the peer's place only
   * if the application gave the address. An address that the peer gave may simply be wrong from
   * this host, so the session then goes on waiting for the peer to dial.
   */
  private void onOthersAnswered(IOException cause) {
    boolean begins = search.onOthersAnswered();
    boolean over = search.isOver(roundNanos);
    if (over && target().isTheApplications() && search.giveUp()) {
      failedRounds = 0;
      if (lifecycle.isEstablished()) {
        lifecycle.onPeerReplaced(cause);
      } else {
        startRoundAfter(0);
      }
      return;
    }
    if (begins && lifecycle.status().node() != null) {
      messenger
          .warnings()
          .warn(
              Warning.ANOTHER_NODE,
              "Looking for %s: %s.".formatted(lifecycle.status(), Text.describe(cause)));
    }
    retryLater(cause, over ? lasting() : Setback.QUIET);
  }

  private void startRoundAfter(long nanos) {
    ConnectionStatus status = lifecycle.status();
    status.sought = lifecycle.mayResume() ? status.node() : null;
    handshakes.table.unreach(status);
    backoffSinceNanos = now();
    timer.fireAt(now() + (prompted ? Math.min(nanos, PROMPTED_BACKOFF_NANOS) : nanos));
  }

  private void startRound() {
    DialTarget target = target();
    backoffSinceNanos = Timer.NEVER;
    if (!target.canBeDialled()) {
      return;
    }
    if (!handshakes.turns.take(turn, Addresses.key(target.address()))) {
      if (failedRounds == 0 && !lifecycle.isLinked()) {
        var _ =
            lifecycle.noteDialFailure(
                new ConnectException("its dial had to wait behind others (maxHandshakes)"));
      }
      return;
    }
    turnTimer.fireAt(now() + messenger.settings().handshakeNanos / TURNS_PER_TIMEOUT);
    int thisRound = ++round;
    roundNanos = now();
    prompted = false;
    InetAddress literal = Addresses.literal(target.address());
    if (literal != null) {
      onResolved(target, List.of(literal));
      return;
    }
    messenger
        .settings()
        .blockingExecutor
        .execute(
            () -> {
              Runnable next = resolve(target);
              lifecycle
                  .supervisor()
                  .post(
                      () -> {
                        if (round == thisRound) {
                          next.run();
                        }
                      });
            });
  }

  /** Looks the name up, which blocks. Returns what the worker is then to do. */
  private Runnable resolve(DialTarget target) {
    try {
      List<InetAddress> addresses =
          messenger.settings().resolver.resolve(target.address().host()).stream()
              .filter(target::allows)
              .toList();
      if (addresses.isEmpty()) {
        throw new UnknownHostException("the name that it gave means nothing outside its own host");
      }
      return () -> onResolved(target, addresses);
    } catch (Throwable e) {
      return () ->
          retryLater(
              e instanceof IOException cause ? cause : new IOException(e.toString(), e), lasting());
    }
  }

  private void onResolved(DialTarget target, List<InetAddress> addresses) {
    search.onResolved(addresses);
    if (lifecycle.isLinked() && search.hasNameMovedOn() && search.giveUp()) {
      lifecycle.onPeerReplaced(new IOException("the name no longer resolves to that node"));
      return;
    }
    int port = target.address().port();
    routes.onResolved(
        addresses, port, messenger.transports().schemesFor(target.address(), addresses.getFirst()));
    if (lifecycle.status().policy().isPeer() && lifecycle.status().node() == null) {
      handshakes.table.onHeard(
          Addresses.of("", new InetSocketAddress(addresses.getFirst(), port)), lifecycle);
    }
    List<Route> chosen =
        lifecycle.isLinked() ? routes.toSomewhereBetter(now()) : routes.toAnywhere(now());
    if (chosen.isEmpty()) {
      endTurn();
      lookForBetterAfter(Routes.FIRST_HOLD_DOWN_NANOS);
    } else {
      race = new Race(handshakes, lifecycle, target, search, chosen, workerHint, this);
      race.advance();
    }
  }

  private void endTurn() {
    turnTimer.cancel();
    handshakes.turns.release(turn);
  }

  private Race endRace() {
    Race ended = requireNonNull(race);
    race = null;
    endTurn();
    workerHint = ended.workerHint();
    return ended;
  }

  private void lookForBetterAfter(long leastNanos) {
    long dueNanos = Math.min(routes.nextImprovementNanos(), search.nextLookNanos());
    if (dueNanos != Timer.NEVER) {
      timer.fireAt(Math.max(dueNanos, now() + leastNanos));
    }
  }

  /**
   * Returns the setback for trouble that does not look brief. Such trouble ends a lossy connection,
   * while a lossless one reports it and keeps dialling.
   */
  private Setback lasting() {
    return lifecycle.isLossless() ? Setback.AWAY : Setback.FINAL;
  }

  private void retryLater(IOException cause, Setback setback) {
    endTurn();
    if (lifecycle.isLinked()) {
      lookForBetterAfter(Routes.FIRST_HOLD_DOWN_NANOS);
      return;
    }
    if (setback == Setback.QUIET) {
      var _ = lifecycle.noteDialFailure(cause);
    } else if (!lifecycle.onDialFailed(cause, setback == Setback.FINAL)) {
      return;
    }
    if (setback == Setback.AWAY || setback == Setback.FINAL) {
      lifecycle.onPeerAway();
    }
    failedRounds++;
    startRoundAfter(backoffNanos());
  }

  private DialTarget target() {
    return requireNonNull(lifecycle.status().target());
  }

  /**
   * Returns the next backoff, with jitter. It is capped at half the session time-out, so that there
   * is always a dial before the session times out.
   */
  private long backoffNanos() {
    long most =
        Math.clamp(messenger.settings().sessionNanos / 2, FIRST_BACKOFF_NANOS, MAX_BACKOFF_NANOS);
    long ceiling = Math.min(FIRST_BACKOFF_NANOS << Math.min(failedRounds, MAX_DOUBLINGS), most);
    return messenger.jitter().nextLong(ceiling / 4, ceiling);
  }

  private long now() {
    return worker.nowNanos();
  }
}
