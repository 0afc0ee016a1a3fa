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
import org.cuttle.text.Text;
import org.cuttle.worker.QuietLog;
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

  /** Ending a connection is tried this often, with this pause, if it fails for want of heap. */
  private static final int MAX_TEARDOWNS = 100;

  private static final long TEARDOWN_PAUSE_NANOS = 50_000_000;

  private enum Phase {
    OPEN,
    DRAINING,
    /** Another connection has this peer's session, and this one lasts as long as that does. */
    ALIAS,
    ENDED,
    FINISHED
  }

  final Status status;
  final FailureGuard failures;
  final Aliases aliases = new Aliases();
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

  /** The session that the peer has lost, while its messages are being reported. */
  private @Nullable Session lost;

  private @Nullable Carrier carrier;

  /** The link that the session is leaving for a better one. */
  private @Nullable Wire retiring;

  private Token token;
  private boolean lossless;

  /** Whether this session has been up. From then on it can only be resumed, never started. */
  private boolean established;

  private boolean dialledByUser;
  private boolean refusalReported;
  private boolean interrupted;
  private @Nullable IOException lastCause;

  /** The connection that this one is to become an alias of, once its ring is empty. */
  private @Nullable Connection mergeTarget;

  /** Why it ended, until all that it had has been reported and freed. */
  private @Nullable IOException endCause;

  private @Nullable BiConsumer<Dispatcher, Connection> endEvent;
  private int teardowns;

  @SuppressWarnings("NullAway") // The parts store this reference, and use it only later.
  Lifecycle(Connection connection, @Nullable Target target) {
    this.connection = connection;
    this.station = connection.station;
    this.worker = station.worker;
    this.settings = station.engine.settings;
    this.status = new Status(connection);
    this.review = worker.newSignal(this::guardedReview);
    this.patience = new Patience(station, connection.guard(this::onTimeUp));
    this.expiry = worker.newTimer(connection.guard(this::expireMessages));
    this.failures = new FailureGuard(station.engine, connection.outbox, this);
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

  // What the handshakes, and the sweeps for memory, need to know.

  Session session() {
    return session;
  }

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
    return !isLive() || markedDown;
  }

  boolean isGreeting() {
    return dialer != null && dialer.isGreeting();
  }

  /** Starts a connection that the user asked for, unless its peer got in first. */
  void dial() {
    dialledByUser = true;
    if (isLive() && !established) {
      station.add(connection);
      register();
      waitForLink();
    }
  }

  /** Ends a connection that the user asked for, because there are too many. */
  void refuse(IOException cause) {
    station.add(connection);
    onDialFailed(cause, true);
  }

  /**
   * Takes a message into the session. Returns false if the connection has ended. If it throws,
   * nothing is queued.
   */
  boolean enqueue(Parcel message) {
    if (!isLive()) {
      return false;
    }
    Requests.Pending request = message.tracker instanceof Requests.Pending pending ? pending : null;
    if (request != null) {
      boolean flowing = carrier != null && !carrier.wire.isBlocked();
      connection.requests.prepare(message, request, flowing && session.hasRoomAtOnce(message));
    }
    session.enqueue(message);
    try {
      connection.counters.onSent(message.payloadBytes());
      if (request != null) {
        connection.requests.register(request);
      }
      expiry.fireBy(message.deadlineNanos);
      if (carrier != null) {
        carrier.requestFlush();
      }
    } catch (Throwable e) {
      failures.onFailure(e);
    }
    return true;
  }

  void dropWithdrawn() {
    session.dropWithdrawn(worker.nowNanos());
    if (carrier != null) {
      carrier.requestFlush();
    }
  }

  /**
   * Stops everything at once, since it may be half changed, and says no farewell. The rest of the
   * ending waits for the next review, because a callback or the session itself may be further up
   * the stack.
   */
  void halt() {
    review.raise();
    connection.outbox.close();
    connection.outbox.stopAnswering();
    session.stopDelivering();
    if (carrier != null) {
      carrier.stop();
      carrier.wire.close();
    }
  }

  /** The handshake has reached a peer whose session {@code original} has. */
  void mergeInto(Connection original) {
    mergeTarget = original;
    review.raise();
  }

  void onOriginalFinished() {
    phase = Phase.ENDED;
    review.raise();
  }

  /** Takes the session off its link, if it has one, and returns where it stands. */
  ByteBuffer leaveLink(Greeting peer) {
    if (carrier != null) {
      retiring = carrier.wire;
      retiring.mute();
      detach();
      patience.onLinkAwaited();
    }
    // Peers that this end can dial are kept apart from clients of the same type, whose requests may
    // be waiting for them.
    String group = (dialer == null ? "clients" : "peers") + " of type '" + peer.type() + "'";
    return session.positions(peer, station.engine.limit.sharesOf(group));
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
    mergeTarget = null;
    connection.outbox.onLinked(peer.sizes());
    connection.delivery.onHandshake(peer.type());
    status.onLinked(new Peer(peer, wire.peerCertificate()), wire.scheme);
    QuietLog.safely(
        LOG, DEBUG, settings.name + " has a " + wire.scheme + " link to " + connection, null);
    started.start();
    if (resumed) {
      connection.delivery.onResumed(interrupted);
    } else {
      connection.delivery.emit(dialledByUser ? Dispatcher::onConnected : Dispatcher::onAccepted);
    }
    interrupted = false;
    try {
      session.attach(peerPositions, peer);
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
      reset(
          Warnings.Kind.PROTOCOL_BROKEN,
          Causes.explain("Broke off with %s: %s", connection, cause));
    } else if (!lossless || !patience.isWorthResuming(cause, connection.delivery.progress())) {
      reset(
          Warnings.Kind.CONNECTION_LOST,
          Causes.explain("Lost the link to %s: %s", connection, cause));
    } else if (!dialledByUser && !patience.mayWaitForPeer()) {
      connection.counters.add(Counter.SESSIONS_DROPPED, 1);
      reset(
          Warnings.Kind.EVICTED,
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
      interrupted = true;
      connection.delivery.onInterrupted(named);
    }
    status.onFailure(named, false);
    if (forGood || (!established && !refusalReported)) {
      refusalReported = true;
      station.engine.warnings.warn(
          Warnings.Kind.DIAL_FAILED, named.getMessage() + (forGood ? "" : ". Still trying."));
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
    station.engine.warnings.warn(Warnings.Kind.REMOTE_RESET, requireNonNull(cause.getMessage()));
    // Or the new session's urgent messages would pass the old one's, and this event.
    connection.delivery.inbox.stopThrottling(false);
    if (!outlivesPeer() || connection.delivery.inbox.eventCount() > 2 * Delivery.MAX_EVENTS) {
      end(cause, Dispatcher::onRemoteReset);
      return;
    }
    dropLinks();
    established = false;
    station.engine.directory.forgetToken(token, connection);
    token = station.engine.newToken();
    register();
    ConnectionEvent.record(connection, "remote reset", null);
    Session next = newSession();
    lost = session;
    session = next;
    connection.outbox.nextEpoch();
    connection.requests.failAll(cause);
    requireNonNull(lost).abandon();
    lost = null;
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

  boolean isLive() {
    return !failures.hasFailed() && (phase == Phase.OPEN || phase == Phase.DRAINING);
  }

  private void guardedReview() {
    try {
      review();
    } catch (Throwable e) {
      if (phase != Phase.ENDED) {
        failures.onFailure(e);
        return;
      }
      endCause = ++teardowns < MAX_TEARDOWNS ? endCause : null;
      if (teardowns < 2 * MAX_TEARDOWNS) {
        worker.newTimer(review::raise).fireAt(worker.nowNanos() + TEARDOWN_PAUSE_NANOS);
      }
      station.engine.onFailure(e);
    }
  }

  /** Acts on whatever other threads, or callbacks, have changed. */
  private void review() {
    Throwable thrown = failures.poll();
    if (thrown != null && (phase == Phase.OPEN || phase == Phase.DRAINING)) {
      IOException cause =
          new IOException(
              "Cuttle failed on the connection to "
                  + connection
                  + ": "
                  + Text.inert(thrown.toString()),
              thrown);
      end(cause, (dispatcher, it) -> dispatcher.onReset(it, cause));
    }
    if (mergeTarget != null && isLive() && !markedDown) {
      merge(mergeTarget);
    }
    if (phase == Phase.OPEN && !connection.outbox.isOpen()) {
      phase = Phase.DRAINING;
      patience.onClosing();
    }
    if (markedDown || station.engine.isClosing()) {
      connection.delivery.inbox.stopThrottling(true);
    }
    connection.delivery.inbox.resume();
    if (phase == Phase.ENDED) {
      tearDown();
      finishIfSettled();
    } else if (phase == Phase.DRAINING) {
      endIfDrained();
    }
    if (isLive()) {
      session.reviewWindows();
    }
    if (carrier != null) {
      carrier.requestFlush();
    }
  }

  private void merge(Connection original) {
    boolean wasClosed = !connection.outbox.isOpen();
    if (!original.isOpen() || !original.lifecycle.aliases.add(connection)) {
      mergeTarget = null;
      waitForLink();
    } else if (connection.outbox.mergeInto(original.outbox, () -> becomeAliasOf(original))) {
      connection.original = original;
      status.onMerged();
      if (wasClosed) {
        original.close();
      }
      if (original.peer().isPresent()) {
        connection.delivery.emit(Dispatcher::onConnected);
      }
    } else {
      original.lifecycle.aliases.remove(connection);
      review.raise();
    }
  }

  private void becomeAliasOf(Connection original) {
    phase = Phase.ALIAS;
    mergeTarget = null;
    station.engine.directory.replace(connection, token, original);
    patience.onEnded();
    expiry.cancel();
    connection.requests.disownAll();
    session.abandon();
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
    station.engine.warnings.warn(
        Warnings.Kind.LINK_LOST, named.getMessage() + ". Waiting for a new one.");
    interrupted = true;
    connection.delivery.onInterrupted(named);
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
      station.engine.warnings.warn(Warnings.Kind.CLOSED_EARLY, text);
      end(new IOException(text), null);
    } else {
      String why = lastCause == null ? "" : " (" + Causes.describe(lastCause) + ")";
      reset(
          Warnings.Kind.GAVE_UP,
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

  void reset(Warnings.Kind kind, IOException cause) {
    station.engine.warnings.warn(kind, requireNonNull(cause.getMessage()));
    end(cause, (dispatcher, it) -> dispatcher.onReset(it, cause));
  }

  private void end(IOException cause, @Nullable BiConsumer<Dispatcher, Connection> event) {
    phase = Phase.ENDED;
    endCause = cause;
    endEvent = event;
    review.raise();
    ConnectionEvent.record(connection, "ended", cause.getMessage());
    tearDown();
  }

  /**
   * Reports and frees all that an ended connection had. Each step can be run again, if a later one
   * throws.
   */
  private void tearDown() {
    IOException cause = endCause;
    if (cause == null) {
      return;
    }
    connection.outbox.close();
    connection.outbox.stopAnswering();
    station.engine.directory.forget(connection, token);
    if (carrier != null && !failures.hasFailed()) {
      boolean shutdown = station.engine.isClosing() && !markedDown;
      carrier.sayGoodbye(shutdown ? Carrier.SHUTDOWN : Carrier.CLOSED);
      detach();
    }
    dropLinks();
    patience.onEnded();
    expiry.cancel();
    status.onFailure(cause, true);
    connection.requests.failAll(cause);
    if (lost != null) {
      lost.abandon();
    }
    session.abandon();
    if (endEvent != null) {
      connection.delivery.emit(endEvent);
    }
    endCause = null;
  }

  private void finishIfSettled() {
    if (connection.outbox.isRingEmpty() && connection.delivery.inbox.isSettled()) {
      aliases.close();
      station.engine.directory.onFinished(connection);
      connection.delivery.emit(Dispatcher::onClosed);
      phase = Phase.FINISHED;
      station.remove(connection);
    }
  }

  private void detach() {
    requireNonNull(carrier).stop();
    carrier = null;
    status.transport = null;
    connection.outbox.onLinkLost();
    session.detach();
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
