package org.cuttle.internal.handshake;

import static java.lang.System.Logger.Level.DEBUG;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.lang.System.Logger;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import javax.net.ssl.SSLHandshakeException;
import org.cuttle.Address;
import org.cuttle.internal.connection.DialTarget;
import org.cuttle.internal.connection.Lifecycle;
import org.cuttle.internal.connection.Redialer;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Refusal;
import org.cuttle.internal.link.FramedLink;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.settings.Addresses;
import org.cuttle.internal.settings.ConnectionPolicy;
import org.cuttle.internal.telemetry.RateLimitedLogger;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.text.Text;
import org.cuttle.internal.worker.Timer;
import org.cuttle.internal.worker.Worker;
import org.cuttle.memory.log.Loggers;
import org.cuttle.transport.TransportUnavailableException;
import org.jspecify.annotations.Nullable;

/**
 * Finds a link for a connection: resolves its name, races its routes, backs off when all fail, and
 * looks for the way to a better transport or device. Only its worker may use it.
 */
final class Dialer implements Redialer, Race.Listener {
  private static final Logger LOG = Loggers.get("org.cuttle.Connection");
  private static final long FIRST_BACKOFF_NANOS = 5_000_000;
  private static final long MAX_BACKOFF_NANOS = 2_000_000_000;
  private static final int MAX_DOUBLINGS = 20;

  /** A lossy connection retries a handshake that broke midway, but only so often. */
  private static final int MAX_LOSSY_ROUNDS = 8;

  /** What to do about a round in which every route failed. */
  private enum Setback {
    QUIET,
    REPORTED,
    FINAL
  }

  private final Lifecycle lifecycle;
  private final Handshakes handshakes;
  private final MessengerContext messenger;
  private final Worker worker;
  private final DialTarget target;
  private final Timer timer;

  private final Routes routes;
  private @Nullable Race race;

  /** The route of the link that is being handed to the connection. */
  private @Nullable Route arriving;

  private int workerHint;

  /** Changes with each round and each stop, so that a late answer from the resolver is dropped. */
  private int round;

  private int failedRounds;
  private boolean everStarted;

  Dialer(Handshakes handshakes, Lifecycle lifecycle, DialTarget target) {
    this.handshakes = handshakes;
    this.messenger = handshakes.messenger;
    this.worker = handshakes.context.worker();
    this.lifecycle = lifecycle;
    this.target = target;
    this.workerHint = target.workerHint();
    this.routes =
        new Routes(
            messenger.transports().schemesFor(target.address()),
            messenger.transports().slowRoutes(),
            target.lane());
    this.timer = lifecycle.supervisor().newTimer(this::startRound);
  }

  @Override
  public boolean isGreeting() {
    return race != null && race.isGreeting();
  }

  /** Jitter spreads out peers that all lost their links at once. */
  @Override
  public void redial() {
    stop();
    routes.onLinkLost(now());
    timer.fireAt(now() + (everStarted ? backoffNanos() : 0));
    everStarted = true;
  }

  @Override
  public void backOff() {
    failedRounds = MAX_DOUBLINGS;
  }

  @Override
  public void stop() {
    round++;
    timer.cancel();
    if (race != null) {
      race.abort();
      race = null;
    }
  }

  @Override
  public void onLinked(String scheme, Greeting peer) {
    stop();
    everStarted = true;
    failedRounds = 0;
    workerHint = peer.worker();
    warnOfTwoSessions(peer);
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
      routes.learn(devicesOf(peer, best));
    }
    arriving = null;
    // A lane goes to its own device at once. A session that had to fall back waits a little.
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
  public void onRefused(Refusal refusal) {
    endRace();
    IOException cause = new ConnectException("it refused: " + refusal.text());
    if (refusal.reason() == Refusal.WRONG_WORKER || refusal.reason() == Refusal.BUSY) {
      retryLater(cause, failedRounds < MAX_LOSSY_ROUNDS ? Setback.QUIET : lasting());
    } else if (refusal.reason() == Refusal.FULL || lifecycle.isLinked()) {
      // A refusal while the session is linked means that something else has the port on this
      // transport.
      retryLater(cause, lasting());
    } else if (refusal.reason() == Refusal.UNKNOWN_SESSION && lifecycle.isEstablished()) {
      failedRounds = 0; // It is there, so the new session need not back off.
      lifecycle.onRemoteReset();
    } else {
      retryLater(cause, Setback.FINAL);
    }
  }

  @Override
  public void onRouteFailed(Route route, IOException cause, boolean silent) {
    routes.onFailed(route, silent, now());
    if (LOG.isLoggable(DEBUG)) {
      String line =
          "No link to %s by way of %s: %s"
              .formatted(
                  target.address(),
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
    if (brokeMidway && !lifecycle.isLossless() && failedRounds < MAX_LOSSY_ROUNDS) {
      retryLater(cause, Setback.QUIET);
    } else {
      boolean hopeless =
          cause instanceof SSLHandshakeException
              || (cause instanceof TransportUnavailableException && !routes.hasFallback());
      retryLater(cause, hopeless && !lifecycle.isEstablished() ? Setback.FINAL : lasting());
    }
  }

  /**
   * A connection that names no type gets the general policy, even if its peer then turns out to
   * have a type with a peer policy.
   */
  @SuppressWarnings(
      "ReferenceEquality") // An equal policy that the application gave is its own choice.
  private void warnOfTwoSessions(Greeting peer) {
    ConnectionPolicy own = lifecycle.status().policy();
    if (lifecycle.status().links() == 0
        && !own.isPeer()
        && own == messenger.settings().dialPolicy(null)
        && messenger.settings().dialPolicy(peer.type()).isPeer()) {
      messenger
          .warnings()
          .warn(
              Warning.SETTING_IGNORED,
              "%s was dialled with no type, and so as a %s. If it dials too, there will be two sessions. To get the policy for its type, use connect(address, \"%s\")."
                  .formatted(target.address(), own, peer.type()));
    }
  }

  private void startRound() {
    int thisRound = ++round;

    InetAddress literal = Addresses.literal(target.address());
    if (literal != null) {
      onResolved(List.of(literal));
      return;
    }
    Thread.startVirtualThread(
        () -> {
          Runnable next = resolve();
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
  private Runnable resolve() {
    try {
      List<InetAddress> addresses = messenger.settings().resolver.resolve(target.address().host());
      return () -> onResolved(addresses);
    } catch (Throwable e) {
      return () ->
          retryLater(
              e instanceof IOException cause ? cause : new IOException(e.toString(), e), lasting());
    }
  }

  private void onResolved(List<InetAddress> addresses) {
    int port = target.address().port();
    routes.onResolved(
        addresses, port, messenger.transports().schemesFor(target.address(), addresses.getFirst()));
    if (lifecycle.status().policy().isPeer()) {
      handshakes.table.alias(
          Addresses.of("", new InetSocketAddress(addresses.getFirst(), port)), lifecycle);
    }
    List<Route> chosen =
        lifecycle.isLinked() ? routes.toSomewhereBetter(now()) : routes.toAnywhere(now());
    if (chosen.isEmpty()) {
      lookForBetterAfter(Routes.FIRST_HOLD_DOWN_NANOS);
    } else {
      race = new Race(handshakes, lifecycle, target, chosen, workerHint, this);
      race.advance();
    }
  }

  private Race endRace() {
    Race ended = requireNonNull(race);
    race = null;
    workerHint = ended.workerHint();
    return ended;
  }

  private void lookForBetterAfter(long leastNanos) {
    long dueNanos = routes.nextImprovementNanos();
    if (dueNanos != Timer.NEVER) {
      timer.fireAt(Math.max(dueNanos, now() + leastNanos));
    }
  }

  /** Trouble that does not look brief ends a lossy connection. */
  private Setback lasting() {
    return lifecycle.isLossless() ? Setback.REPORTED : Setback.FINAL;
  }

  private void retryLater(IOException cause, Setback setback) {
    if (lifecycle.isLinked()) {
      lookForBetterAfter(Routes.FIRST_HOLD_DOWN_NANOS);
    } else if (setback == Setback.QUIET
        || lifecycle.onDialFailed(cause, setback == Setback.FINAL)) {
      failedRounds++;
      timer.fireAt(now() + backoffNanos());
    }
  }

  /** A name is never looked up on a peer's word. */
  private static List<InetSocketAddress> devicesOf(Greeting peer, String scheme) {
    List<InetSocketAddress> devices = new ArrayList<>();
    for (String text : peer.devices()) {
      try {
        Address address = Address.parse(text);
        InetAddress host = Addresses.literal(address);
        if (host != null && address.scheme().equals(scheme)) {
          devices.add(new InetSocketAddress(host, address.port()));
        }
      } catch (IllegalArgumentException malformed) {
        // The peer is reached without it.
      }
    }
    return devices;
  }

  /** A session is always dialled for before it times out. */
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
