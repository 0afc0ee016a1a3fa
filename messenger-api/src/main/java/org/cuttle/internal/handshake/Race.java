package org.cuttle.internal.handshake;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import javax.net.ssl.SSLHandshakeException;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Refusal;
import org.cuttle.internal.lifecycle.Lifecycle;
import org.cuttle.internal.link.FramedLink;
import org.cuttle.internal.status.DialTarget;
import org.cuttle.internal.worker.Timer;
import org.jspecify.annotations.Nullable;

/**
 * One round of dialling, in which several routes to a peer compete. The routes start in order, each
 * after those before it have had a head start, and then run side by side. The first route to
 * receive WELCOME goes on, and the others are aborted. Aborting them is harmless, because a
 * handshake changes nothing at either end until the step after WELCOME. Only the connection's
 * worker may use it.
 */
final class Race {
  /**
   * A head start is the handshake time-out divided by this. That is 250 ms by default, as RFC 8305
   * advises. It grows with the time-out on a slow network.
   */
  private static final int HEAD_STARTS_PER_TIMEOUT = 40;

  /** A link that has come up is likely to be welcomed, so it gets this many more head starts. */
  private static final int HEAD_STARTS_ONCE_OPEN = 4;

  private static final int MAX_REDIRECTS = 4;

  /**
   * Exactly one method of {@link ClientHandshake.Outcome} is called at the end, unless the race is
   * aborted.
   */
  interface Listener extends ClientHandshake.Outcome {
    /** One route has failed. {@code silent} says that nothing ever answered on it. */
    void onRouteFailed(Route route, IOException cause, boolean silent);
  }

  private final Handshakes handshakes;
  private final Lifecycle lifecycle;
  private final DialTarget target;
  private final PeerSearch search;
  private final Listener listener;
  private final List<Route> routes;
  private final List<Route> waiting;
  private final List<Attempt> running = new ArrayList<>();
  private final Timer timer;

  private final boolean beganLinked;

  /**
   * When the head starts count from. It moves back if a route starts early, so that those after it
   * wait no longer for it.
   */
  private long startNanos;

  private int workerHint;
  private int redirects;
  private @Nullable Route winner;

  // The most informative failure so far, as weightOf ranks them.
  private @Nullable IOException failure;
  private int failureWeight = -1;
  private boolean brokeMidway;

  Race(
      Handshakes handshakes,
      Lifecycle lifecycle,
      DialTarget target,
      PeerSearch search,
      List<Route> routes,
      int workerHint,
      Listener listener) {
    this.handshakes = handshakes;
    this.lifecycle = lifecycle;
    this.target = target;
    this.search = search;
    this.listener = listener;
    this.routes = routes;
    this.beganLinked = lifecycle.isLinked();
    this.waiting = new ArrayList<>(routes);
    this.workerHint = workerHint;
    this.startNanos = handshakes.context.worker().nowNanos();
    this.timer = lifecycle.supervisor().newTimer(this::advance);
  }

  /** Returns the route that was welcomed, if one has been. */
  @Nullable Route winner() {
    return winner;
  }

  int workerHint() {
    return workerHint;
  }

  boolean isGreeting() {
    return running.stream().anyMatch(each -> each.handshake.isGreeting());
  }

  /** Starts a route if it is due, or if no other is running. */
  void advance() {
    timer.cancel();
    if (waiting.isEmpty() || winner != null) {
      return;
    }
    Route next =
        running.isEmpty()
            ? waiting.getFirst()
            : Collections.min(waiting, Comparator.comparingInt(Route::headStarts));
    int headStarts =
        next.headStarts()
            + (running.stream().anyMatch(each -> each.handshake.hasOpened())
                ? HEAD_STARTS_ONCE_OPEN
                : 0);
    long headStartNanos = handshakes.messenger.settings().handshakeNanos / HEAD_STARTS_PER_TIMEOUT;
    long nowNanos = handshakes.context.worker().nowNanos();
    long dueNanos = startNanos + headStartNanos * headStarts;
    if (!running.isEmpty() && nowNanos < dueNanos) {
      timer.fireAt(dueNanos);
    } else {
      startNanos -= Math.max(0, dueNanos - nowNanos);
      waiting.remove(next);
      dial(next);
      advance();
    }
  }

  void abort() {
    timer.cancel();
    waiting.clear();
    while (!running.isEmpty()) {
      running.removeLast().handshake.abort();
    }
  }

  private void dial(Route route) {
    Attempt attempt = new Attempt(route);
    running.add(attempt);
    attempt.handshake.dial(route.address(), workerHint);
  }

  /**
   * Ranks a route's failure by how informative it is, so that the best is reported. Another node at
   * the given address ranks highest, and then a bad certificate. After those comes a failure of the
   * transport of last resort, since that one must work even where the others do not.
   */
  private int weightOf(Route route, IOException cause) {
    if (cause instanceof PeerSearch.AnotherNodeException && !route.isLearnt()) {
      return Integer.MAX_VALUE;
    }
    return cause instanceof SSLHandshakeException
        ? Integer.MAX_VALUE - 1
        : route.isLearnt()
            ? 0
            : 1 + routes.indexOf(route) + (route.path() == null ? routes.size() : 0);
  }

  private final class Attempt implements ClientHandshake.Outcome {
    private final Route route;
    private final ClientHandshake handshake;

    Attempt(Route route) {
      this.route = route;
      this.handshake =
          new ClientHandshake(
              handshakes, lifecycle, target, search, route.scheme(), this, this::onWelcomed);
    }

    /**
     * This attempt has been welcomed, so the others are aborted. Their routes go back to waiting,
     * in case this one fails after all.
     */
    private void onWelcomed(Greeting welcome) {
      winner = route;
      timer.cancel();
      for (Attempt other : List.copyOf(running).reversed()) {
        if (other != this) {
          running.remove(other);
          other.handshake.abort();
          waiting.addFirst(other.route);
          if (routes.indexOf(other.route) < routes.indexOf(route)) {
            // A transport on which the peer does listen may only have been slow to start.
            boolean silent =
                other.route.scheme().equals(route.scheme())
                    || !welcome.listensOn(other.route.scheme());
            listener.onRouteFailed(
                other.route,
                new SocketTimeoutException("it did not answer within its head start"),
                silent);
          }
        }
      }
    }

    @Override
    public void onSynced(FramedLink link, Greeting welcome, ByteBuffer positions) {
      end();
      listener.onSynced(link, welcome, positions);
    }

    @Override
    public void onKnownPeer(Lifecycle original) {
      end();
      listener.onKnownPeer(original);
    }

    @Override
    public void onPolicyChanged() {
      end();
      listener.onPolicyChanged();
    }

    @Override
    public void onRefused(Refusal refusal) {
      boolean wrongWorker = refusal.reason() == Refusal.WRONG_WORKER;
      if (wrongWorker && redirects++ < MAX_REDIRECTS) {
        running.remove(this);
        winner = null;
        workerHint = refusal.worker();
        dial(route);
      } else if (route.isLearnt() && !wrongWorker && refusal.reason() != Refusal.BUSY) {
        // The peer gave this address, and on another network it may be somebody else's. A refusal
        // from that stranger must not end the session.
        onFailed(new ConnectException(refusal.describe()), false);
      } else {
        end();
        listener.onRefused(refusal);
      }
    }

    @Override
    public void onFailed(IOException cause, boolean midway) {
      if (!running.remove(this)) {
        return;
      }
      winner = null;
      if (weightOf(route, cause) >= failureWeight) {
        failureWeight = weightOf(route, cause);
        failure = cause;
        brokeMidway = midway;
      }
      listener.onRouteFailed(route, cause, cause instanceof SocketTimeoutException);
      if (beganLinked && !lifecycle.isLinked()) {
        // The waiting routes are only those that were better than the lost link. The session needs
        // any route, so a new round must choose them.
        waiting.clear();
      }
      if (running.isEmpty() && waiting.isEmpty()) {
        listener.onFailed(requireNonNull(failure), brokeMidway);
      } else {
        advance();
      }
    }

    private void end() {
      running.remove(this);
      abort();
    }
  }
}
