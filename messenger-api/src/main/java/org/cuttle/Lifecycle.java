package org.cuttle;

import static java.lang.System.Logger.Level.DEBUG;
import static java.util.Objects.requireNonNull;

import java.io.EOFException;
import java.io.IOException;
import java.lang.System.Logger;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.function.BiConsumer;
import org.cuttle.frame.CorruptFrameException;
import org.cuttle.frame.Greeting;
import org.cuttle.frame.Token;
import org.cuttle.metrics.Counter;
import org.cuttle.session.Parcel;
import org.cuttle.session.Session;
import org.cuttle.worker.Signal;
import org.cuttle.worker.Timer;
import org.cuttle.worker.Worker;
import org.jspecify.annotations.Nullable;

/**
 * A connection's state machine: which session it has, which link carries it, and what each fault
 * does. docs/guarantees.md has its diagram. Owned by its worker, but for the requests.
 */
final class Lifecycle {
  private static final Logger LOG = System.getLogger(Connection.class.getName());

  /** Queued messages are checked against their deadlines no more often than this. */
  private static final long EXPIRY_GRAIN_NANOS = 10_000_000;

  private enum Phase {
    OPEN,
    DRAINING,
    ENDED,
    FINISHED
  }

  final Status status;
  final BulkWatch bulkWatch;
  private final Connection connection;
  private final Station station;
  private final Worker worker;
  private final Settings settings;
  private final Signal review;
  private final Patience patience;
  private final Timer expiry;

  private final @Nullable Dialer dialer;

  private volatile boolean markedDown;
  private Phase phase = Phase.OPEN;

  private Session session;
  private @Nullable Carrier carrier;

  /** The link that the session is leaving for a better one. */
  private @Nullable Wire retiring;

  private Token token;
  private boolean lossless;

  /** Whether this session has been up. From then on it can only be resumed, never started. */
  private boolean established;

  private boolean dialledByUser;
  private boolean refusalReported;
  private @Nullable IOException lastCause;

  @SuppressWarnings("NullAway") // The parts store this reference, and use it only later.
  Lifecycle(Connection connection, @Nullable Target target) {
    this.connection = connection;
    this.station = connection.station;
    this.worker = station.worker;
    this.settings = station.engine.settings;
    this.status = new Status(connection);
    this.review = worker.newSignal(this::review);
    this.patience = new Patience(station, this::onTimeUp);
    this.expiry = worker.newTimer(this::expireMessages);
    this.bulkWatch = new BulkWatch(connection);
    this.dialer = target == null ? null : new Dialer(this, connection, target);
    this.lossless = connection.policy.lossless;
    this.token = station.engine.newToken();
    this.session = newSession();
  }

  // Requests, from any thread.

  void requestReview() {
    review.raise();
  }

  void requestClose(boolean atOnce) {
    markedDown = atOnce || markedDown;
    connection.outbox.close();
    if (atOnce) {
      connection.outbox.stopAnswering();
    }
    if (atOnce && worker.isCurrent() && carrier != null) {
      carrier.wire.stopReading();
      session.stopDelivering();
    }
    review.raise();
  }

  // What the handshakes need to know.

  Token token() {
    return token;
  }

  boolean isEstablished() {
    return established;
  }

  boolean isLossless() {
    return lossless;
  }

  boolean isLinked() {
    return carrier != null;
  }

  @Nullable InetSocketAddress linkedTo() {
    return carrier == null ? null : carrier.wire.remoteAddress();
  }

  boolean hasEnded() {
    return phase == Phase.ENDED || phase == Phase.FINISHED || markedDown;
  }

  boolean isGreeting() {
    return dialer != null && dialer.isGreeting();
  }

  /** Starts a connection that the user asked for, unless its peer got in first. */
  void dial() {
    dialledByUser = true;
    if ((phase == Phase.OPEN || phase == Phase.DRAINING) && !established) {
      station.add(connection);
      register();
      waitForLink();
    }
  }

  /** Takes a message into the session. Returns false if the connection has ended. */
  boolean enqueue(Parcel message) {
    if (phase == Phase.ENDED || phase == Phase.FINISHED) {
      return false;
    }
    Requests.Pending request = message.tracker instanceof Requests.Pending pending ? pending : null;
    if (request != null) {
      boolean flowing = carrier != null && !carrier.wire.isBlocked();
      connection.requests.prepare(message, request, flowing && session.hasRoomAtOnce(message));
    }
    session.enqueue(message);
    connection.counters.onSent(message.payloadBytes());
    if (request != null) {
      connection.requests.register(request);
    }
    expiry.fireBy(message.deadlineNanos);
    if (carrier != null) {
      carrier.requestFlush();
    }
    return true;
  }

  /** Takes the session off its link, if it has one, and returns where it stands. */
  ByteBuffer leaveLink() {
    if (carrier != null) {
      retiring = carrier.wire;
      retiring.mute();
      detach();
      patience.onLinkAwaited();
    }
    return session.positions();
  }

  /** Joins the session that an accepted link asks for. Any other session here was lost there. */
  void join(Token wanted) {
    if (established && !wanted.equals(token)) {
      onRemoteReset();
    }
    if (!hasEnded()) {
      station.engine.directory.forgetToken(token, connection);
      token = wanted;
    }
  }

  /** Puts the session on a link whose handshake is done. */
  void onLinked(Wire wire, Greeting peer, boolean lossless, ByteBuffer peerPositions) {
    closeRetiring();
    boolean resumed = established;
    this.lossless = lossless;
    this.established = true;
    station.add(connection);
    register();
    if (dialer != null) {
      dialer.onLinked(wire, peer);
    }
    wire.countInto(connection.counters);
    ConnectionEvent.record(connection, "linked", wire.scheme);
    Carrier started = new Carrier(this, station, session, wire, peer);
    carrier = started;
    refusalReported = false;
    patience.onLinked();
    connection.outbox.onHandshake(peer.sizes());
    connection.delivery.onHandshake(peer.type());
    status.onLinked(new Peer(peer, wire.peerCertificate()), wire.scheme);
    LOG.log(DEBUG, () -> settings.name + " has a " + wire.scheme + " link to " + connection);
    started.start();
    connection.delivery.emit(
        resumed
            ? Dispatcher::onResumed
            : dialledByUser ? Dispatcher::onConnected : Dispatcher::onAccepted);
    try {
      session.attach(peerPositions, peer.sizes());
      expireMessages();
    } catch (ProtocolException e) {
      wire.onFailure(e);
    }
  }

  /** Breaks the link, if there is one, as a fault would. */
  void failLink(IOException cause) {
    if (carrier != null) {
      carrier.wire.onFailure(cause);
    }
  }

  void onLinkFailed(IOException cause) {
    detach();
    connection.counters.add(Counter.LINK_FAILURES, 1);
    connection.counters.add(Counter.CORRUPT_FRAMES, cause instanceof CorruptFrameException ? 1 : 0);
    ConnectionEvent.record(connection, "link failed", cause.getMessage());

    if (cause instanceof ProtocolException) {
      reset(Causes.explain("Broke off with %s: %s", connection, cause));
    } else if (!lossless || !patience.isWorthResuming(cause, connection.delivery.progress())) {
      reset(Causes.explain("Lost the link to %s: %s", connection, cause));
    } else if (!dialledByUser && !patience.mayWaitForPeer()) {
      connection.counters.add(Counter.SESSIONS_DROPPED, 1);
      reset(
          Causes.explain(
              "Lost the link to %s, and maxWaitingSessions is reached: %s", connection, cause));
    } else {
      interrupt(cause);
    }
  }

  /** Every route failed. Returns whether to keep dialling. */
  boolean onDialFailed(IOException cause, boolean forGood) {
    IOException named = Causes.explain("Cannot connect to %s: %s", connection, cause);
    lastCause = cause;
    if (retiring != null) {
      closeRetiring();
      connection.delivery.emit((dispatcher, it) -> dispatcher.onInterrupted(it, named));
    }
    status.onFailure(named, false);
    if (forGood || (!established && !refusalReported)) {
      refusalReported = true;
      station.engine.warnings.warn(named.getMessage() + (forGood ? "" : ". Still trying."));
      if (forGood) {
        end(named, (dispatcher, it) -> dispatcher.onRefused(it, named));
      } else {
        connection.delivery.emit((dispatcher, it) -> dispatcher.onRefused(it, named));
      }
    }
    return !forGood;
  }

  void onRemoteReset() {
    IOException cause = new IOException(connection + " has restarted, or has dropped the session");
    station.engine.warnings.warn(requireNonNull(cause.getMessage()));
    connection.delivery.drainBacklog(true); // Or the new session's urgent messages would pass it.
    if (!outlivesPeer()) {
      end(cause, Dispatcher::onRemoteReset);
      return;
    }
    dropLinks();
    Session lost = session;
    session = newSession();
    established = false;
    station.engine.directory.forgetToken(token, connection);
    token = station.engine.newToken();
    register();
    ConnectionEvent.record(connection, "remote reset", null);
    connection.outbox.nextEpoch();
    connection.requests.failAll(cause);
    lost.abandon();
    bulkWatch.account(session, 0);
    connection.delivery.emit(Dispatcher::onRemoteReset);
    waitForLink();
  }

  void onGoodbye(int reason) {
    requireNonNull(carrier).wire.close();
    detach();
    if (reason == Carrier.SHUTDOWN && outlivesPeer()) {
      interrupt(new EOFException("it has shut down"));
    } else {
      end(new IOException(connection + " closed the connection"), null);
    }
  }

  void describeWaits(List<String> waits) {
    if (carrier == null) {
      waits.add("waits for a link" + (lastCause == null ? "" : ": " + Causes.describe(lastCause)));
    } else if (carrier.wire.isBlocked()) {
      waits.add("waits for its link to take more bytes");
    }
    session.describeWaits(waits);
  }

  void afterFlush() {
    if (phase == Phase.DRAINING) {
      endIfDrained();
    }
  }

  /** Acts on whatever other threads, or callbacks, have changed. */
  private void review() {
    if (phase == Phase.OPEN && !connection.outbox.isOpen()) {
      phase = Phase.DRAINING;
      patience.onClosing();
    }
    connection.delivery.drainBacklog(markedDown || station.engine.isClosing());
    if (phase == Phase.ENDED) {
      finishIfSettled();
    } else if (phase == Phase.DRAINING) {
      endIfDrained();
    }
    if (carrier != null) {
      session.reviewWindows();
      carrier.requestFlush();
    }
    bulkWatch.watch(session);
  }

  private boolean outlivesPeer() {
    return connection.policy.reuse && lossless && dialer != null && connection.outbox.isOpen();
  }

  private void endIfDrained() {
    boolean awaitsReplies = connection.requests.isAwaitingReplies();
    if (!awaitsReplies && connection.outbox.isRingEmpty()) {
      connection.outbox.stopAnswering();
    }
    boolean mayTakeLeave = !awaitsReplies && (carrier == null || !carrier.wire.isBlocked());
    if (markedDown || (mayTakeLeave && connection.outbox.isRingEmpty() && session.isDrained())) {
      end(new IOException("The connection to " + connection + " was closed"), null);
    }
  }

  private void interrupt(IOException cause) {
    connection.counters.add(Counter.STOPS_LINK_DOWN, 1);
    IOException named = Causes.explain("Lost the link to %s: %s", connection, cause);
    lastCause = cause;
    station.engine.warnings.warn(named.getMessage() + ". Waiting for a new one.");
    connection.delivery.emit((dispatcher, it) -> dispatcher.onInterrupted(it, named));
    waitForLink();
  }

  private void waitForLink() {
    patience.onLinkAwaited();
    if (dialer != null) {
      dialer.redial();
    }
  }

  private void onTimeUp() {
    if (patience.isPastCloseTime()) {
      String text =
          "Closed the connection to "
              + connection
              + " with messages unacknowledged or requests unanswered";
      station.engine.warnings.warn(text);
      end(new IOException(text), null);
    } else {
      String why = lastCause == null ? "" : " (" + Causes.describe(lastCause) + ")";
      reset(
          new SocketTimeoutException(
              "Gave up on %s: it has been away for %d ms%s"
                  .formatted(connection, settings.sessionNanos / 1_000_000, why)));
    }
  }

  private void expireMessages() {
    long next = session.expire(worker.nowNanos());
    expiry.fireBy(Math.max(next, worker.nowNanos() + EXPIRY_GRAIN_NANOS));
    if (carrier != null) {
      carrier.requestFlush();
    } else if (phase == Phase.DRAINING) {
      endIfDrained();
    }
  }

  void reset(IOException cause) {
    station.engine.warnings.warn(requireNonNull(cause.getMessage()), Causes.unexpectedIn(cause));
    end(cause, (dispatcher, it) -> dispatcher.onReset(it, cause));
  }

  private void end(IOException cause, @Nullable BiConsumer<Dispatcher, Connection> event) {
    phase = Phase.ENDED;

    ConnectionEvent.record(connection, "ended", cause.getMessage());
    connection.outbox.close();
    connection.outbox.stopAnswering();
    station.engine.directory.forget(connection, token);
    if (carrier != null) {
      boolean shutdown = station.engine.isClosing() && !markedDown;
      carrier.sayGoodbye(shutdown ? Carrier.SHUTDOWN : Carrier.CLOSED);
      detach();
    }
    dropLinks();
    patience.onEnded();
    expiry.cancel();

    status.onFailure(cause, true);
    connection.requests.failAll(cause);
    session.abandon();
    bulkWatch.account(session, 0);
    if (event != null) {
      connection.delivery.emit(event);
    }
    review.raise();
  }

  private void finishIfSettled() {
    if (connection.outbox.isRingEmpty() && !connection.delivery.hasBacklog()) {
      phase = Phase.FINISHED;
      connection.delivery.emit(Dispatcher::onClosed);
      station.remove(connection);
    }
  }

  private void detach() {
    requireNonNull(carrier).stop();
    carrier = null;
    status.transport = null;
    session.detach();
    bulkWatch.account(session, 0);
  }

  private void dropLinks() {
    if (carrier != null) {
      carrier.wire.close();
      detach();
    }
    closeRetiring();
    if (dialer != null) {
      dialer.stop();
    }
  }

  private void closeRetiring() {
    if (retiring != null) {
      retiring.close();
      retiring = null;
    }
  }

  /** Lets a peer find the session by its token, if the peer is one that may dial. */
  private void register() {
    if (lossless && (dialer == null || connection.policy.role == Policy.Role.PEER)) {
      station.engine.directory.putToken(token, connection);
    }
  }

  private Session newSession() {
    return new Session(
        station.workspace, connection.delivery, connection.policy.windowBytes, settings.sizes());
  }
}
