package org.cuttle.internal.handshake;

import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import javax.net.ssl.SSLHandshakeException;
import org.cuttle.internal.connection.DialTarget;
import org.cuttle.internal.connection.Lifecycle;
import org.cuttle.internal.connection.Redialer;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Refusal;
import org.cuttle.internal.link.FramedLink;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.settings.Addresses;
import org.cuttle.internal.worker.Timer;
import org.cuttle.internal.worker.Worker;
import org.cuttle.transport.TransportUnavailableException;
import org.jspecify.annotations.Nullable;

/**
 * Finds a link for a connection: resolves its name, tries each route in turn, backs off when all
 * fail, and looks for the way back to a better transport. Only its worker may use it.
 */
final class Dialer implements Redialer, ClientHandshake.Outcome {
  private static final long FIRST_BACKOFF_NANOS = 5_000_000;
  private static final long MAX_BACKOFF_NANOS = 2_000_000_000;

  /** A transport that has failed is left alone for this long, doubling each time it fails again. */
  private static final long FIRST_HOLD_DOWN_NANOS = 1_000_000_000;

  /** A link that lasts this long clears its transport's record. */
  private static final long MAX_HOLD_DOWN_NANOS = 60_000_000_000L;

  /** A lossy connection retries a handshake that broke midway, but only so often. */
  private static final int MAX_LOSSY_ROUNDS = 8;

  private static final int MAX_ADDRESSES = 8;
  private static final int MAX_REDIRECTS = 4;

  /** What to do about a round in which every route failed. */
  private enum Setback {
    QUIET,
    REPORTED,
    FINAL
  }

  private record Route(String scheme, InetSocketAddress address) {}

  private final Lifecycle lifecycle;
  private final Handshakes handshakes;
  private final MessengerContext messenger;
  private final Worker worker;
  private final DialTarget target;
  private final Timer timer;

  /** Best first. */
  private final List<String> schemes;

  private final ArrayDeque<Route> routes = new ArrayDeque<>(0);
  private @Nullable ClientHandshake attempt;
  private @Nullable IOException badCertificate;
  private int workerHint;

  /** Changes with each round and each stop, so that a late answer from the resolver is dropped. */
  private int round;

  private int failedRounds;
  private int redirects;
  private boolean everStarted;

  private long holdDownNanos;
  private long heldDownUntilNanos;
  private long onBestSinceNanos = Timer.NEVER;

  Dialer(Handshakes handshakes, Lifecycle lifecycle, DialTarget target) {
    this.handshakes = handshakes;
    this.messenger = handshakes.messenger;
    this.worker = handshakes.context.worker();
    this.lifecycle = lifecycle;
    this.target = target;
    this.workerHint = target.workerHint();
    this.schemes = messenger.transports().schemesFor(target.address());
    this.timer = lifecycle.supervisor().newTimer(this::startRound);
  }

  @Override
  public boolean isGreeting() {
    return attempt != null && attempt.isGreeting();
  }

  /** Jitter spreads out peers that all lost their links at once. */
  @Override
  public void redial() {
    stop();
    if (onBestSinceNanos != Timer.NEVER) {
      holdDownNanos = now() - onBestSinceNanos >= MAX_HOLD_DOWN_NANOS ? 0 : holdDownNanos;
      onBestSinceNanos = Timer.NEVER;
      holdDown();
    }
    timer.fireAt(now() + (everStarted ? backoffNanos() : 0));
    everStarted = true;
  }

  @Override
  public void stop() {
    round++;
    timer.cancel();
    routes.clear();
    if (attempt != null) {
      attempt.abort();
      attempt = null;
    }
  }

  @Override
  public void onLinked(String scheme, Greeting peer) {
    stop();
    everStarted = true;
    failedRounds = 0;
    workerHint = peer.worker();
    if (scheme.equals(schemes.getFirst())) {
      onBestSinceNanos = now();
    } else if (lifecycle.isLossless()
        && peer.listensOn(schemes.getFirst())
        && messenger.transports().mayWork(schemes.getFirst())) {
      timer.fireAt(Math.max(heldDownUntilNanos, now() + FIRST_HOLD_DOWN_NANOS));
    }
  }

  @Override
  public void onSynced(FramedLink link, Greeting welcome, ByteBuffer positions) {
    attempt = null;
    lifecycle.onLinked(
        link,
        welcome,
        handshakes.peerOf(welcome, link),
        lifecycle.status().policy().isLossless(),
        positions);
  }

  @Override
  public void onKnownPeer(Lifecycle original) {
    attempt = null;
    routes.clear();
    lifecycle.mergeInto(original);
  }

  @Override
  public void onRefused(Refusal refusal) {
    attempt = null;
    IOException cause = new ConnectException("it refused: " + refusal.text());
    if (refusal.reason() == Refusal.WRONG_WORKER && redirects++ < MAX_REDIRECTS) {
      workerHint = refusal.worker();
      dialNext();
    } else if (refusal.reason() == Refusal.WRONG_WORKER || refusal.reason() == Refusal.BUSY) {
      retryLater(cause, failedRounds < MAX_LOSSY_ROUNDS ? Setback.QUIET : lasting());
    } else if (refusal.reason() == Refusal.FULL || lifecycle.isLinked()) {
      // A refusal while the session is linked means that something else has the port on this
      // transport.
      retryLater(cause, lasting());
    } else if (refusal.reason() == Refusal.UNKNOWN_SESSION && lifecycle.isEstablished()) {
      failedRounds = 0; // It is there, so the new session need not back off.
      lifecycle.onRemoteReset();
    } else {
      lifecycle.onDialFailed(cause, true);
    }
  }

  @Override
  public void onFailed(IOException failure, boolean brokeMidway) {
    attempt = null;
    // A bad certificate says more than whatever a later route runs into.
    badCertificate = failure instanceof SSLHandshakeException ? failure : badCertificate;
    IOException cause = badCertificate != null ? badCertificate : failure;
    Route failed = routes.remove();
    if (schemes.size() > 1 && failed.scheme().equals(schemes.getFirst())) {
      holdDown();
      messenger.transports().reportFallback(failed.scheme(), cause);
    }
    if (!routes.isEmpty()) {
      dialNext();
    } else if (brokeMidway && !lifecycle.isLossless() && failedRounds < MAX_LOSSY_ROUNDS) {
      retryLater(cause, Setback.QUIET);
    } else {
      boolean hopeless =
          cause instanceof SSLHandshakeException
              || (cause instanceof TransportUnavailableException && schemes.size() == 1);
      retryLater(cause, hopeless && !lifecycle.isEstablished() ? Setback.FINAL : lasting());
    }
  }

  private void startRound() {
    int thisRound = ++round;
    redirects = 0;
    badCertificate = null;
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
    List<String> order = new ArrayList<>(schemes);
    if (lifecycle.isLinked()) {
      order = order.subList(0, 1);
    } else if (now() < heldDownUntilNanos && order.size() > 1) {
      order.removeFirst();
    }
    routes.clear();
    for (String scheme : order) {
      for (InetAddress address : addresses.subList(0, Math.min(addresses.size(), MAX_ADDRESSES))) {
        routes.add(new Route(scheme, new InetSocketAddress(address, target.address().port())));
      }
    }
    if (lifecycle.status().policy().isPeer()) {
      handshakes.table.alias(Addresses.of("", routes.element().address()), lifecycle);
    }
    dialNext();
  }

  private void dialNext() {
    Route route = routes.element();
    attempt = new ClientHandshake(handshakes, lifecycle, target, route.scheme(), this);
    attempt.dial(route.address(), workerHint);
  }

  /** Trouble that does not look brief ends a lossy connection. */
  private Setback lasting() {
    return lifecycle.isLossless() ? Setback.REPORTED : Setback.FINAL;
  }

  private void retryLater(IOException cause, Setback setback) {
    routes.clear();
    if (lifecycle.isLinked()) {
      timer.fireAt(Math.max(heldDownUntilNanos, now() + FIRST_HOLD_DOWN_NANOS));
    } else if (setback == Setback.QUIET
        || lifecycle.onDialFailed(cause, setback == Setback.FINAL)) {
      failedRounds++;
      timer.fireAt(now() + backoffNanos());
    }
  }

  private void holdDown() {
    holdDownNanos = Math.clamp(holdDownNanos * 2, FIRST_HOLD_DOWN_NANOS, MAX_HOLD_DOWN_NANOS);
    heldDownUntilNanos = now() + holdDownNanos;
  }

  private long backoffNanos() {
    long ceiling = Math.min(FIRST_BACKOFF_NANOS << Math.min(failedRounds, 20), MAX_BACKOFF_NANOS);
    return messenger.jitter().nextLong(ceiling / 4, ceiling);
  }

  private long now() {
    return worker.nowNanos();
  }
}
