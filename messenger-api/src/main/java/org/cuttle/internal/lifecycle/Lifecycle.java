package org.cuttle.internal.lifecycle;

import static java.lang.System.Logger.Level.DEBUG;
import static java.util.Objects.requireNonNull;

import java.io.EOFException;
import java.io.IOException;
import java.lang.System.Logger;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.FailureKind;
import org.cuttle.Peer;
import org.cuttle.internal.connection.AsyncConnection;
import org.cuttle.internal.connection.Calls;
import org.cuttle.internal.connection.Inbox;
import org.cuttle.internal.connection.MessagePath;
import org.cuttle.internal.connection.Regions;
import org.cuttle.internal.frame.CorruptFrameException;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.Token;
import org.cuttle.internal.link.FramedLink;
import org.cuttle.internal.message.KindMark;
import org.cuttle.internal.request.Requests;
import org.cuttle.internal.send.BackPressure;
import org.cuttle.internal.send.Outbox;
import org.cuttle.internal.session.Session;
import org.cuttle.internal.settings.ConnectionPolicy;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.status.ConnectionPart;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.status.DialTarget;
import org.cuttle.internal.status.Node;
import org.cuttle.internal.status.Supervisor;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.internal.telemetry.FlightEvents;
import org.cuttle.internal.telemetry.RateLimitedLogger;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.text.Text;
import org.cuttle.memory.log.Loggers;
import org.cuttle.metrics.Counter;
import org.jspecify.annotations.Nullable;

/**
 * A connection's state machine. It knows which session the connection has and which link carries
 * that session, and it decides what happens after each fault. docs/concepts/sessions.md has its
 * diagram. Only the connection's worker may call it, except where a method says otherwise.
 */
public final class Lifecycle extends ConnectionPart
    implements Supervisor.Subject, MessagePath.Owner {
  private static final Logger LOG = Loggers.get(Connection.class.getName());

  /**
   * How many times ending a connection is tried, with the pause below between tries, if it throws,
   * as it can for want of heap.
   */
  private static final int MAX_TEARDOWNS = 100;

  private static final long TEARDOWN_PAUSE_NANOS = 50_000_000;

  private enum Phase {
    OPEN,
    DRAINING,
    /**
     * Another connection has this peer's session, and this connection lasts as long as the other
     * does.
     */
    ALIAS,
    ENDED,
    FINISHED
  }

  private final AsyncConnection connection;
  private final ConnectionTable table;
  private final WorkerConnections connections;
  private final BackPressure backPressure;
  private final Requests requests;
  private final Calls calls;
  private final Outbox outbox;
  private final Inbox inbox;
  private final MessagePath path;
  private final Regions regions;
  private final Events events;

  private final ConnectionTimeouts timeouts;
  private @Nullable Redialer dialer;

  private Phase phase = Phase.OPEN;
  private Session session;

  /** The session that the peer has lost, while its messages are being reported. */
  private @Nullable Session lost;

  private @Nullable FramedLink link;

  /** The link that the session is leaving for a better one. */
  private @Nullable FramedLink retiring;

  private Token token;
  private boolean lossless;

  /** Whether this session has been up. From then on it can only be resumed, never started. */
  private boolean established;

  private long syncs;

  private boolean dialledByUser;
  private boolean refusalReported;
  private boolean interrupted;

  /** Whether the peer has said that its messenger is stopping, so that no resume can succeed. */
  private boolean peerHasShutDown;

  private @Nullable IOException lastCause;

  /** The connection that this one is to become an alias of, once no message is on its way here. */
  private @Nullable Lifecycle mergeTarget;

  /**
   * Why the connection ended. It is cleared once all that the connection had has been reported and
   * freed.
   */
  private @Nullable IOException endCause;

  private @Nullable BiConsumer<Dispatcher, Connection> endEvent;
  private int teardowns;

  /** The settings whose limits it has. */
  private Settings applied;

  Lifecycle(AsyncConnection connection, ConnectionTable table, WorkerConnections connections) {
    super(connection.status);
    this.connection = connection;
    this.table = table;
    this.connections = connections;
    this.requests = connection.requests;
    this.outbox = connection.outbox;
    this.backPressure = outbox.backPressure;
    this.calls = connection.calls;
    this.inbox = connection.inbox;
    this.path = connection.path;
    this.regions = connection.regions;
    this.events = new Events(connection);
    this.timeouts = new ConnectionTimeouts(status, table.waitingSessions(), this::onPeerAway);
    this.lossless = status.policy().isLossless();
    this.token = Token.random(messenger.random());
    this.session = path.session();
    this.applied = messenger.settings();
  }

  // Any thread may call these.

  public ConnectionStatus status() {
    return status;
  }

  public Supervisor supervisor() {
    return supervisor;
  }

  public int workerIndex() {
    return status.context.index();
  }

  public AsyncConnection connection() {
    return connection;
  }

  /** The messenger has new limits. Those that senders check take effect at once. */
  public void onReconfigured() {
    status.takeLimits();
    backPressure.applyLimits();
    supervisor.requestReview();
  }

  @Override
  public void stopSending() {
    outbox.stopTaking(false);
  }

  // What the handshakes, and the sweeps for memory, need to know.

  public Session session() {
    return session;
  }

  public Token token() {
    return token;
  }

  public boolean isEstablished() {
    return established;
  }

  /** Returns whether it has a session that its peer may still have too. */
  public boolean mayResume() {
    return established && !peerHasShutDown;
  }

  public boolean isLossless() {
    return lossless;
  }

  public boolean isLinked() {
    return link != null;
  }

  public @Nullable InetSocketAddress linkedTo() {
    return link == null ? null : link.remoteAddress();
  }

  public boolean hasEnded() {
    return !isLive() || status.markedDown;
  }

  public boolean isGreeting() {
    return dialer != null && dialer.isGreeting();
  }

  boolean isLive() {
    return !supervisor.hasFailed() && (phase == Phase.OPEN || phase == Phase.DRAINING);
  }

  BackPressure backPressure() {
    return backPressure;
  }

  /**
   * Gives the ledger back the memory that the send queues were granted and do not use. It is called
   * while memory is short.
   */
  void trim() {
    backPressure.sweep(inbox.hasMessages());
  }

  /** Returns a phrase for each thing that the connection is waiting for. */
  public List<String> describeWaits() {
    List<String> waits = new ArrayList<>();
    if (link == null) {
      waits.add("waits for a link" + (lastCause == null ? "" : ": " + Text.describe(lastCause)));
    } else if (link.isBlocked()) {
      waits.add("waits for its link to take more bytes");
    }
    session.describeWaits(waits);
    inbox.describeWaits(waits);
    backPressure.describeWaits(waits);
    calls.describeWaits(waits);
    regions.describeWaits(waits);
    return waits;
  }

  // The things that happen to the connection.

  /** Called once, before it is used, if the connection may dial. */
  public void setDialer(Redialer dialer) {
    this.dialer = dialer;
  }

  /**
   * Starts a connection that the user asked for, unless its peer has dialled this end first and
   * made the session.
   */
  public void dial() {
    dialledByUser = true;
    if (isLive() && !established) {
      connections.add(this);
      register();
      waitForLink();
    }
  }

  /** Ends a connection that the user asked for, because there are too many. */
  public void refuse(IOException cause) {
    connections.add(this);
    onDialFailed(cause, true);
  }

  /**
   * The application has asked for this connection's peer by an address. From now on that address is
   * dialled in place of any that the peer gave. Any thread may call it.
   */
  public void redirect(DialTarget wanted) {
    if (status.redirect(wanted)) {
      supervisor.post(
          () -> {
            if (isLive() && link == null && retiring == null) {
              requireNonNull(dialer).redial();
            }
          });
    }
  }

  /**
   * The handshake has shown the peer's type. If the connection was dialled so that the type chooses
   * its policy, this adopts the policy for that type. Returns whether a HELLO under the new policy
   * would differ from the one that was sent.
   */
  public boolean adoptPolicyFor(String peerType) {
    DialTarget target = status.target();
    ConnectionPolicy old = status.policy();
    ConnectionPolicy typed = messenger.settings().dialPolicy(peerType);
    if (established
        || target == null
        || !target.choosesPolicy()
        || typed.isServer()
        || typed.equals(old)) {
      return false;
    }
    status.adopt(peerType, typed);
    session.setWindow(typed.windowBytes());
    lossless = typed.isLossless();
    if (typed.isPeer()) {
      table.onDialled(target.address(), this);
      register();
    } else {
      table.forgetKeys(this);
      table.forgetToken(token, this);
    }
    return typed.isLossless() != old.isLossless() || typed.isPeer() != old.isPeer();
  }

  /** Runs {@code onDrained} once the peer has no more calls here. */
  public void awaitDrained(Runnable onDrained) {
    calls.awaitDrained(onDrained);
  }

  /** The handshake has reached a peer whose session {@code original} has. */
  public void mergeInto(Lifecycle original) {
    mergeTarget = original;
    supervisor.requestReview();
  }

  /** Takes the session off its link, if it has one, and returns the body of its SYNC. */
  public ByteBuffer leaveLink(Node peer) {
    syncs++;
    if (link != null) {
      retiring = link;
      retiring.mute();
      detach();
      timeouts.onLinkAwaited();
    }
    return session.positions(backPressure.setPeer(peer));
  }

  /** Returns how many SYNCs it has sent. */
  public long syncs() {
    return syncs;
  }

  /** Returns the bytes that its queues hold. Any thread may call it. */
  public long queuedBytes() {
    return backPressure.queuedBytes();
  }

  /** Any thread may call it. */
  public int pendingRequests() {
    return requests.count();
  }

  /**
   * Joins the session that an accepted link asks for. If this end has a different session, the peer
   * has lost that one, so it ends as after a remote reset.
   */
  public void join(Token wanted) {
    if (established && !wanted.equals(token)) {
      onRemoteReset();
    }
    if (!hasEnded()) {
      table.forgetToken(token, this);
      token = wanted;
    }
  }

  /** Puts the session on a link whose handshake is done. */
  public void onLinked(
      FramedLink framed, Greeting greeting, Peer peer, boolean lossless, ByteBuffer peerPositions) {
    assert worker.isCurrent() && link == null;
    closeRetiring();
    boolean resumed = established;
    this.lossless = lossless;
    this.established = true;
    this.peerHasShutDown = false;
    connections.add(this);
    register();
    if (dialer != null) {
      dialer.onLinked(framed, greeting);
    }
    framed.countInto(status.counters());
    FlightEvents.onConnection(status, "linked", framed.scheme());
    link = framed;
    refusalReported = false;
    mergeTarget = null;
    timeouts.onLinked();
    requests.setUnlinked(false);
    path.attach(this, framed, greeting);
    regions.setLink(framed, lossless);
    status.onLinked(peer, Node.of(greeting, framed.peerCertificate()), framed.info());
    applyLimits();
    RateLimitedLogger.safely(
        LOG,
        DEBUG,
        messenger.settings().name + " has a " + framed.scheme() + " link to " + status,
        null);

    if (resumed) {
      events.onResumed(interrupted);
    } else {
      events.emit(dialledByUser ? Dispatcher::onConnected : Dispatcher::onAccepted);
    }
    interrupted = false;
    try {
      session.attach(peerPositions, greeting.sizes());
      // This queues the cancels now, so that they leave ahead of the requests that are sent again.
      calls.review(isLive(), true);
      supervisor.scan();
    } catch (ProtocolException e) {
      framed.onFailure(e);
    }
  }

  /** Breaks the link, if there is one, as a fault would. */
  void failLink(IOException cause) {
    if (link != null) {
      link.onFailure(cause);
    }
  }

  /** Ends the link, and tells the peer that its token is the cause. */
  public void onTokenExpired(IOException cause) {
    path.sayGoodbye(Header.TOKEN_EXPIRED);
    onLinkFailed(KindMark.mark(cause, FailureKind.REFUSED));
  }

  /** The peer is not expected back at once, so the requests that fail fast do so from now on. */
  public void onPeerAway() {
    if (link == null && isLive() && status.setAway()) {
      backPressure.wakeThoseThatFailFast();
      supervisor.scanBy(worker.nowNanos());
    }
  }

  @Override
  public void onLinkFailed(IOException cause) {
    detach();
    Counters counters = status.counters();
    counters.add(Counter.LINK_FAILURES, 1);
    counters.add(Counter.CORRUPT_FRAMES, cause instanceof CorruptFrameException ? 1 : 0);
    FlightEvents.onConnection(status, "link failed", cause.getMessage());
    if (cause instanceof ProtocolException) {
      reset(Warning.PROTOCOL_BROKEN, explain("Broke off with %s: %s", cause));
    } else if (!lossless || !timeouts.isWorthResuming(cause, session.progress())) {
      reset(Warning.CONNECTION_LOST, explain("Lost the link to %s: %s", cause));
    } else if (!dialledByUser && !timeouts.mayWaitForPeer()) {
      counters.add(Counter.SESSIONS_DROPPED, 1);
      reset(
          Warning.EVICTED,
          explain("Lost the link to %s, and maxWaitingSessions is reached: %s", cause));
    } else {
      interrupt(cause);
      if (cause instanceof SocketTimeoutException) {
        onPeerAway();
      }
    }
  }

  /**
   * Records that a dial has failed, and returns the cause with the peer's name added. Calls that
   * fail for want of a link will cite it. No event is raised and nothing is logged.
   */
  public IOException noteDialFailure(IOException cause) {
    IOException named =
        KindMark.markUnlessKnown(explain("Cannot connect to %s: %s", cause), FailureKind.PEER_AWAY);
    lastCause = cause;
    status.onFailure(named, false);
    requests.setUnlinked(link == null);
    backPressure.setLinked(link != null);
    return named;
  }

  /** Every route failed. Returns whether the dialler is to try again. */
  public boolean onDialFailed(IOException cause, boolean hopeless) {
    IOException named = noteDialFailure(cause);
    if (retiring != null) {
      closeRetiring();
      interrupted = true;
      events.onInterrupted(named);
    }
    BiConsumer<Dispatcher, Connection> refused =
        (dispatcher, it) -> dispatcher.onRefused(it, named);
    if (hopeless && !persists()) {
      warn(Warning.DIAL_FAILED, requireNonNull(named.getMessage()));
      end(named, refused);
      return false;
    }
    // For a session that may resume, the loss of its link has been reported, and only a refusal is
    // news.
    boolean resumes = established && !hopeless;
    boolean losesItsSession = established && hopeless;
    boolean isNews = !refusalReported && (!resumes || FailureKind.of(named) == FailureKind.REFUSED);
    if (!isNews && !losesItsSession) {
      return true;
    }
    refusalReported = true;
    String reason = requireNonNull(named.getMessage());
    warn(Warning.DIAL_FAILED, reason + (reason.endsWith(".") ? "" : ".") + " Still trying.");
    if (resumes) {
      return true;
    }
    if (losesItsSession) {
      onPeerAway();
      requireNonNull(dialer).backOff();
      endSession(named, refused, true); // This dials again, for a new session.
      return false;
    }
    events.emit(refused);
    return true;
  }

  public void onRemoteReset() {
    onRemoteReset(new IOException(status + " has restarted, or has dropped the session"));
  }

  /** The search for the peer is over, and {@code cause} says who answers in its place. */
  public void onPeerReplaced(IOException cause) {
    onRemoteReset(explain("Gave up the session with %s: %s", cause));
  }

  private void onRemoteReset(IOException cause) {
    warn(Warning.REMOTE_RESET, requireNonNull(cause.getMessage()));
    FlightEvents.onConnection(status, "remote reset", null);
    status.clearAway();
    endSession(
        KindMark.mark(cause, FailureKind.SESSION_LOST), Dispatcher::onRemoteReset, outlivesPeer());
  }

  /**
   * Ends the session, and the connection too unless {@code goesOn}, in which case the connection
   * starts a new session.
   */
  private void endSession(
      IOException cause, BiConsumer<Dispatcher, Connection> event, boolean goesOn) {
    // The old session's messages stop waiting for throttles. Urgent messages pass throttled ones,
    // and those of the new session must not pass any of the old session's.
    inbox.stopThrottling(false);
    if (!goesOn || events.isFlooded()) {
      end(cause, event);
      return;
    }
    dropLinks();
    established = false;
    status.sought = null;
    table.forgetToken(token, this);
    token = Token.random(messenger.random());
    register();

    Session next = path.startSession();
    lost = session;
    session = next;
    status.nextEpoch();
    regions.onSessionEnded(cause);
    calls.onSessionEnded(cause);
    requireNonNull(lost).abandon();
    lost = null;
    events.emit(event);
    waitForLink();
  }

  @Override
  public void onGoodbye(int reason) {
    requireNonNull(link).close();
    if (reason == Header.TOKEN_EXPIRED) {
      onLinkFailed(
          KindMark.mark(new IOException("this end's token has expired"), FailureKind.REFUSED));
      return;
    }
    detach();
    if (reason == Header.SHUTDOWN && outlivesPeer()) {
      IOException cause =
          KindMark.mark(new EOFException("it has shut down"), FailureKind.PEER_AWAY);
      peerHasShutDown = true;
      status.sought = null;
      interrupt(cause);
      IOException named = explain("Lost the link to %s: %s", cause);
      regions.onSessionEnded(named);
      calls.onPeerShutDown(named);
      onPeerAway();
    } else if (persists()) {
      requireNonNull(dialer).backOff();
      onRemoteReset();
    } else {
      end(
          KindMark.mark(
              new IOException(status + " closed the connection"),
              reason == Header.SHUTDOWN ? FailureKind.PEER_AWAY : FailureKind.CLOSED),
          null);
    }
  }

  @Override
  public void onFlushedWhileClosing() {
    if (phase == Phase.DRAINING) {
      endIfDrained();
    }
  }

  /**
   * Stops all traffic at once. It sends no GOODBYE, since the session may be half changed. The rest
   * of the ending waits for the next review, because a callback or the session itself may be
   * further up the stack.
   */
  @Override
  public void halt() {
    supervisor.requestReview();
    outbox.stopTaking(true);
    session.stopDelivering();
    if (link != null) {
      path.detach();
      link.close();
    }
  }

  @Override
  public int deadlineCount() {
    return requests.size()
        + connection.replies.served.watchedCount()
        + regions.deadlineCount()
        + session.queuedEntries();
  }

  @Override
  public long expire(long nowNanos) {
    long ownCalls = Math.min(regions.expire(nowNanos), requests.failOverdue(nowNanos));
    long peersCalls = connection.replies.served.cancelOverdue(nowNanos);
    return Math.min(Math.min(ownCalls, peersCalls), session.expire(nowNanos));
  }

  @Override
  public void review() {
    try {
      actOnChanges();
    } catch (Throwable e) {
      if (phase != Phase.ENDED) {
        supervisor.onFailure(e);
        return;
      }
      endCause = ++teardowns < MAX_TEARDOWNS ? endCause : null;
      if (teardowns < 2 * MAX_TEARDOWNS) {
        worker.newTimer(supervisor::requestReview).fireAt(worker.nowNanos() + TEARDOWN_PAUSE_NANOS);
      }
      messenger.failures().report(e);
    }
  }

  /**
   * Gives the session up because others need its memory. Only the session has to go, so a
   * connection that the application dialled stays open, if its policy lets it start another.
   */
  void evict(IOException cause) {
    reset(Warning.EVICTED, cause, persists() || (dialledByUser && outlivesPeer()));
  }

  private void reset(Warning kind, IOException cause) {
    reset(kind, cause, persists());
  }

  private void reset(Warning kind, IOException cause, boolean startsAnother) {
    KindMark.markUnlessKnown(cause, FailureKind.SESSION_LOST);
    warn(kind, requireNonNull(cause.getMessage()));
    if (startsAnother) {
      requireNonNull(dialer).backOff();
      endSession(cause, (dispatcher, it) -> dispatcher.onReset(it, cause), true);
    } else {
      end(cause, (dispatcher, it) -> dispatcher.onReset(it, cause));
    }
  }

  /** Acts on whatever other threads, callbacks and timers have changed. */
  private void actOnChanges() {
    session.stopAppending(); // The general path must look at whatever has changed.
    Throwable thrown = supervisor.pollFailure();
    if (thrown != null && (phase == Phase.OPEN || phase == Phase.DRAINING)) {
      IOException cause =
          new IOException(
              "Cuttle failed on the connection to " + status + ": " + Text.inert(thrown.toString()),
              thrown);
      KindMark.mark(cause, FailureKind.SESSION_LOST);
      end(cause, (dispatcher, it) -> dispatcher.onReset(it, cause));
    }
    if (applied != messenger.settings() && isLive()) {
      applyLimits();
    }
    ProtocolException violation = calls.violation();
    if (violation != null && isLive()) {
      reset(Warning.PROTOCOL_BROKEN, explain("Broke off with %s: %s", violation));
    }
    if (timeouts.isTimeUp() && isLive()) {
      onTimeUp();
    }
    if (mergeTarget != null && !hasEnded()) {
      merge(mergeTarget);
    }
    if (phase == Phase.ALIAS && status.closeRequested) {
      // The close was requested before this connection became an alias, so it is passed on to the
      // original.
      status.closeRequested = false;
      status.handle().close();
    }
    if (phase == Phase.OPEN && !status.takesMessages()) {
      phase = Phase.DRAINING;
      timeouts.onClosing();
    }
    if (status.markedDown || messenger.workers().isClosing()) {
      inbox.stopThrottling(true);
    }
    calls.review(isLive(), link != null);
    if (calls.pollPeerDrains() && isLive()) {
      events.emit(Dispatcher::onDraining);
    }
    if (backPressure.review(connection.replies.output.asks)) {
      events.onWritable();
    }
    if (requests.pollRoom() && isLive()) {
      events.onWritable();
    }
    if (requests.pollWantsDial() && dialer != null && link == null) {
      dialer.hurry();
    }
    inbox.resume();
    regions.review();
    if (phase == Phase.ENDED) {
      tearDown();
      finishIfSettled();
    } else if (phase == Phase.DRAINING) {
      endIfDrained();
    }
    if (isLive()) {

      session.reviewWindows();
    }
    path.requestFlush();
  }

  private void applyLimits() {
    applied = messenger.settings();
    status.takeLimits();
    backPressure.applyLimits();
    path.applyLimits(status.peerType());
    timeouts.applyLimits();
  }

  private void merge(Lifecycle original) {
    if (!original.status.isOpen() || !original.events.addAlias(events, this::onOriginalFinished)) {
      mergeTarget = null;
      waitForLink();
    } else if (!outbox.mergeInto(original.outbox, () -> becomeAliasOf(original))) {
      original.events.removeAlias(events);
      supervisor.requestReview();
    } else {
      regions.mergeInto(original.regions);
      original.redirect(requireNonNull(status.target()));
      if (original.status.peer() != null) {
        events.emit(Dispatcher::onConnected);
      }
    }
  }

  private void becomeAliasOf(Lifecycle original) {
    phase = Phase.ALIAS;
    mergeTarget = null;
    table.replace(this, token, original);
    timeouts.onEnded();
    outbox.onEnded();
    requests.disownAll();
    session.abandon();
  }

  private void onOriginalFinished() {
    phase = Phase.ENDED;
    supervisor.requestReview();
  }

  private boolean outlivesPeer() {
    DialTarget target = status.target();
    return (status.policy().survivesRestart() || status.isPersistent())
        && lossless
        && target != null
        && target.canBeDialled()
        && status.takesMessages();
  }

  private boolean persists() {
    return status.isPersistent() && outlivesPeer();
  }

  private void endIfDrained() {

    boolean awaitsReplies = requests.size() > 0 || regions.isBusy();
    if (!awaitsReplies && outbox.hasAllArrived()) {
      outbox.stopTaking(true);
    }
    boolean maySayGoodbye = !awaitsReplies && (link == null || !link.isBlocked());
    if (status.markedDown || (maySayGoodbye && outbox.hasAllArrived() && session.isDrained())) {
      end(closed("The connection to " + status + " was closed"), null);
    }
  }

  private void interrupt(IOException cause) {
    status.counters().add(Counter.STOPS_LINK_DOWN, 1);
    IOException named = explain("Lost the link to %s: %s", cause);
    lastCause = cause;
    status.onFailure(named, false);
    warn(Warning.LINK_LOST, named.getMessage() + ". Waiting for a new one.");
    interrupted = true;
    events.onInterrupted(named);
    waitForLink();
  }

  private void waitForLink() {
    timeouts.onLinkAwaited();
    if (dialer != null) {
      dialer.redial();
    }
  }

  private void onTimeUp() {
    if (timeouts.isPastCloseTime()) {
      String text =
          "Closed the connection to "
              + status
              + " with messages unacknowledged or requests unanswered";
      warn(Warning.CLOSED_EARLY, text);
      end(closed(text), null);
    } else {
      String why = lastCause == null ? "" : " (" + Text.describe(lastCause) + ")";
      reset(
          Warning.GAVE_UP,
          KindMark.mark(
              new SocketTimeoutException(
                  "Gave up on %s: it has been away for %d ms%s"
                      .formatted(status, messenger.settings().sessionNanos / 1_000_000, why)),
              status.kindOfAbsence()));
    }
  }

  private void end(IOException cause, @Nullable BiConsumer<Dispatcher, Connection> event) {
    phase = Phase.ENDED;
    endCause = cause;
    status.endCause = cause;
    endEvent = event;
    outbox.onEnded();
    supervisor.requestReview();
    FlightEvents.onConnection(status, "ended", cause.getMessage());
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
    outbox.stopTaking(true);
    table.forget(this, token);
    if (link != null && !supervisor.hasFailed()) {
      boolean shutdown = messenger.workers().isClosing() && !status.markedDown;
      path.sayGoodbye(shutdown ? Header.SHUTDOWN : Header.CLOSED);
      detach();
    }
    dropLinks();
    timeouts.onEnded();
    status.onFailure(cause, true);
    regions.onSessionEnded(cause);
    calls.onSessionEnded(cause);
    if (lost != null) {
      lost.abandon();
    }
    session.abandon();
    if (endEvent != null) {
      events.emit(endEvent);
    }
    endCause = null;
  }

  private void finishIfSettled() {
    if (outbox.hasAllArrived() && inbox.isSettled()) {
      events.finishAliases();
      table.onFinished(this);
      events.onClosed();
      phase = Phase.FINISHED;
      connections.remove(this);
    }
  }

  private void detach() {
    path.detach();
    link = null;
    status.onLinkLost();
    outbox.onLinkLost();
    calls.onLinkLost();
    regions.setLink(null, lossless);
    session.detach();
  }

  private void dropLinks() {
    if (link != null) {
      link.close();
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
    if (lossless && (dialer == null || status.policy().isPeer())) {
      table.putToken(token, this);
    }
  }

  private static IOException closed(String text) {
    return KindMark.mark(new IOException(text), FailureKind.CLOSED);
  }

  private void warn(Warning kind, String line) {
    messenger.warnings().warn(kind, line);
  }

  /** Fills a format with the connection, and then the cause. */
  private IOException explain(String format, IOException cause) {
    return new IOException(format.formatted(status, Text.describe(cause)), cause);
  }
}
