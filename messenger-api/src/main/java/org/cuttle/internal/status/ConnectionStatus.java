package org.cuttle.internal.status;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.io.IOException;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.Connection.State;
import org.cuttle.FailureKind;
import org.cuttle.LinkInfo;
import org.cuttle.Peer;
import org.cuttle.internal.message.KindMark;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.Waits;
import org.cuttle.internal.runtime.WorkerContext;
import org.cuttle.internal.session.Circuits;
import org.cuttle.internal.settings.ConnectionPolicy;
import org.cuttle.internal.settings.Limits;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.internal.telemetry.PeerGroup;
import org.cuttle.internal.telemetry.PeerGroups;
import org.jspecify.annotations.Nullable;

/**
 * The part of a connection's state that any thread may read, such as its peer, its policy and
 * whether it takes messages. All the connection's parts use the same status object, so that they
 * need no references to each other for these facts. The connection's worker makes most of the
 * changes.
 */
public final class ConnectionStatus {
  public final MessengerContext messenger;
  public final WorkerContext context;
  public final Supervisor supervisor;
  private final Address address;
  private volatile ConnectionPolicy policy;
  private volatile @Nullable DialTarget target;
  private final Counters counters = new Counters();
  private final PeerGroups groups;
  private volatile @Nullable PeerGroup group;
  private @Nullable Connection handle;
  private volatile List<Connection> lanes = List.of();

  /**
   * The lanes that must all reach one node. They are those of {@link #lanes}, unless a second
   * handle with more lanes has joined this connection.
   */
  private volatile List<ConnectionStatus> laneStatuses = List.of();

  /** The node that it has had its latest link to. */
  private volatile @Nullable Node node;

  /**
   * The node that it has a link to, or that a handshake is about to link it to. The table of
   * connections sets it.
   */
  public volatile @Nullable Node reached;

  /**
   * The node with which this connection has a session that can be resumed. It is set when the
   * connection dials again, and cleared when the session can no longer be resumed.
   */
  public volatile @Nullable Node sought;

  private volatile boolean takesMessages = true;

  /**
   * Whether answers may still be sent. They are refused later than other messages, because two ends
   * that are closing may each wait for the other's replies.
   */
  private volatile boolean takesReplies = true;

  /** Whether the application has called close or markDown, and whether it was markDown. */
  public volatile boolean closeRequested;

  public volatile boolean markedDown;

  /** It is never DRAINING, and is CLOSED only once the connection has ended. */
  private volatile State state = State.CONNECTING;

  /** Whether the peer has said, in this session, that it is draining. */
  public volatile boolean peerDrains;

  /** Why it has ended. It is set before any sender can find that it has. */
  public volatile @Nullable IOException endCause;

  /** Whether it has no link, and the peer is not expected back at once. */
  private volatile boolean away;

  private volatile int epoch;
  private volatile long links;
  private volatile boolean reachedPeer;
  private volatile boolean persistent;
  private volatile @Nullable Peer peer;
  private volatile @Nullable String transport;
  private volatile @Nullable LinkInfo lastLink;
  private volatile @Nullable ConnectionStatus original;

  /** Why it has no link, or has ended. */
  private volatile @Nullable IOException lastFailure;

  public ConnectionStatus(
      MessengerContext messenger,
      WorkerContext context,
      Address address,
      ConnectionPolicy policy,
      @Nullable DialTarget target) {
    this.messenger = messenger;
    this.context = context;
    this.supervisor = new Supervisor(context.worker(), messenger.failures());
    this.groups = messenger.peerGroups();
    this.address = address;
    this.policy = policy;
    this.target = target;
  }

  public Address address() {
    return address;
  }

  public ConnectionPolicy policy() {
    return policy;
  }

  /** Returns null for a connection that never dials. */
  public @Nullable DialTarget target() {
    return target;
  }

  public int lane() {
    DialTarget dialled = target;
    return dialled == null ? 0 : dialled.lane();
  }

  public Counters counters() {
    return counters;
  }

  /** Returns where its measurements go, or null if nobody observes the messenger. */
  public @Nullable PeerGroup peerGroup() {
    PeerGroup known = group;
    return known != null || !groups.isOn() ? known : regroup();
  }

  /** Returns the application's object for this connection. */
  public Connection handle() {
    return requireNonNull(handle);
  }

  public List<Connection> lanes() {
    return lanes;
  }

  public void setLanes(List<ConnectionStatus> all) {
    laneStatuses = all;
    lanes = all.stream().map(ConnectionStatus::handle).toList();
  }

  public List<ConnectionStatus> laneStatuses() {
    return laneStatuses;
  }

  public @Nullable Node node() {
    return node;
  }

  /**
   * Makes an address that the application gave the one to dial, if the connection has so far had
   * only an address that the peer gave. Returns whether the target has changed.
   */
  public synchronized boolean redirect(DialTarget wanted) {
    DialTarget old = target;
    boolean changes = old != null && !old.isTheApplications() && wanted.isTheApplications();
    if (changes) {
      target = wanted;
    }
    return changes;
  }

  /** Takes the policy for the peer's type, as if that type had been dialled for. */
  public synchronized void adopt(String peerType, ConnectionPolicy typed) {
    target = requireNonNull(target).ofType(peerType);
    policy = typed;
    persistent = typed.isPersistent();
  }

  public @Nullable Peer peer() {
    return peer;
  }

  /** Returns the type that the peer has, or else the one that was dialled for, if any. */
  public @Nullable String peerType() {
    Peer known = peer;
    DialTarget dialled = target;
    return known != null ? known.type() : dialled != null ? dialled.type() : null;
  }

  public @Nullable String transport() {
    return transport;
  }

  /** Returns how many links it has had. */
  public long links() {
    return links;
  }

  /** Returns whether a dialled link has ever come up, even if its handshake then failed. */
  public boolean hasReachedPeer() {
    return reachedPeer;
  }

  public void onPeerReached() {
    reachedPeer = true;
  }

  /**
   * Makes the connection persistent, because the application has dialled its peer under a
   * persistent policy. That holds whichever end made the connection, and under whatever policy it
   * was made.
   */
  public void makePersistent() {
    persistent = true;
  }

  public boolean isPersistent() {
    return persistent;
  }

  /** Returns the connection that has the peer's session, if this one is only an alias of it. */
  public @Nullable ConnectionStatus original() {
    return original;
  }

  /** Returns whether it takes messages, itself or through its original. */
  public boolean isOpen() {
    // A merge sets the original and then stops taking messages, so they are read in the other
    // order.
    if (takesMessages) {
      return true;
    }
    ConnectionStatus other = original;
    return other != null && other.isOpen();
  }

  public State state() {
    // These are read in the same order as in isOpen, and for the same reason.
    if (!takesMessages || original != null) {
      ConnectionStatus other = original;
      return other == null ? State.CLOSED : other.state();
    }
    State now = state;
    return now == State.LINKED && peerDrains ? State.DRAINING : now;
  }

  public boolean isAway() {
    ConnectionStatus other = original;
    return other == null ? away : other.isAway();
  }

  /** Returns whether the peer has not counted as away until now. */
  public boolean setAway() {
    boolean isNew = !away;
    away = true;
    return isNew;
  }

  public void clearAway() {
    away = false;
  }

  /**
   * Returns whether the peer is away because it refuses this end, or because it does not answer.
   */
  public FailureKind kindOfAbsence() {
    IOException cause = requireNonNullElse(original, this).lastFailure;
    return cause != null && FailureKind.of(cause) == FailureKind.REFUSED
        ? FailureKind.REFUSED
        : FailureKind.PEER_AWAY;
  }

  /** Makes the failure of a call that was made on a closed connection, with the kind of its end. */
  public IOException explainClosed(String text) {
    IOException cause = requireNonNullElse(original, this).endCause;
    return cause == null
        ? KindMark.mark(explain(text, IOException::new), FailureKind.CLOSED)
        : KindMark.markUnlessKnown(explain(text, IOException::new, cause), FailureKind.CLOSED);
  }

  /** Waits for a link, or until the connection becomes an alias. */
  public synchronized void awaitConnected(Duration timeout)
      throws IOException, InterruptedException {
    long linksBefore = links;
    BooleanSupplier succeeded =
        () -> state == State.LINKED || links > linksBefore || original != null;
    Waits.until(
        this, Settings.nanos(timeout), () -> succeeded.getAsBoolean() || state == State.CLOSED);
    if (!succeeded.getAsBoolean()) {
      IOException cause = lastFailure;
      IOException failure =
          cause != null
              ? new IOException(cause.getMessage(), cause)
              : new SocketTimeoutException(
                  "Cannot connect to " + this + ": no answer in " + timeout.toMillis() + " ms");
      throw KindMark.markUnlessKnown(failure, FailureKind.TIMED_OUT);
    }
  }

  /**
   * Takes the queue limit and the window that the settings now have for the peer. A limit that the
   * application chose for this very connection stays.
   */
  public synchronized void takeLimits() {
    Limits chosen = policy.chosen();
    Settings settings = messenger.settings();
    policy =
        policy.withSizesOf(
            chosen == null
                ? settings.policyFor(peerType()).limits()
                : chosen.orElse(settings.policyFor(null).limits()));
  }

  /** The peer has shown another token. */
  public void onRenewed(Peer renewed) {
    peer = renewed;
  }

  @Override
  public String toString() {
    ConnectionStatus other = original;
    Peer known = other == null ? peer : other.peer;
    return known == null ? address.toString() : "'" + known.name() + "' at " + address;
  }

  public void setHandle(Connection handle) {
    this.handle = handle;
    this.lanes = List.of(handle);
  }

  public boolean takesMessages() {
    return takesMessages;
  }

  public boolean takesReplies() {
    return takesReplies;
  }

  /**
   * A connection that is closing still finishes its batches, so it also takes the requests that get
   * and put their bytes.
   */
  public boolean takes(int circuit) {
    return takesMessages
        || (takesReplies && (Circuits.carriesReplies(circuit) || circuit == Circuits.REGIONS));
  }

  /**
   * Refuses further messages, and with {@code repliesToo} further answers. Returns whether that has
   * changed anything.
   */
  public boolean stopTaking(boolean repliesToo) {
    boolean changes = takesMessages || (repliesToo && takesReplies);
    takesMessages = false;
    if (repliesToo) {
      takesReplies = false;
    }
    return changes;
  }

  /**
   * Returns how many sessions the connection has had before this one. A message or a reply that is
   * meant for an earlier session must not enter a later one.
   */
  public int epoch() {
    return epoch;
  }

  public synchronized void nextEpoch() {
    epoch++;
    state = State.CONNECTING;
    peerDrains = false;
  }

  public synchronized void onLinked(Peer peer, Node node, LinkInfo link) {
    this.node = node;
    this.peer = peer;
    this.lastLink = link;
    this.transport = link.transport();
    lastFailure = null;
    away = false;
    links++;
    state = State.LINKED;
    if (groups.isOn()) {
      regroup();
    }
    notifyAll();
  }

  private synchronized PeerGroup regroup() {
    LinkInfo link = lastLink;
    PeerGroup found = groups.of(peerType(), link == null ? null : link.transport());
    group = found;
    return found;
  }

  /** Makes a call's failure, which also says why there is no link if there is none. */
  public <T extends Exception> T explain(String text, Function<String, T> make) {
    return explain(text, make, lastFailure);
  }

  private static <T extends Exception> T explain(
      String text, Function<String, T> make, @Nullable IOException cause) {
    if (cause == null) {
      return make.apply(text);
    }
    T failure = make.apply(text + (text.endsWith(".") ? " " : ". ") + cause.getMessage());
    failure.initCause(cause);
    return failure;
  }

  public @Nullable LinkInfo lastLink() {
    return lastLink;
  }

  public void onLinkLost() {
    transport = null;
  }

  public synchronized void onFailure(IOException cause, boolean ended) {
    this.lastFailure = cause;
    state =
        ended ? State.CLOSED : state == State.LINKED && transport == null ? State.WAITING : state;
    notifyAll();
  }

  public synchronized void becomeAliasOf(ConnectionStatus original) {
    if (persistent) {
      original.makePersistent();
    }
    if (original.laneStatuses.size() < laneStatuses.size()) {
      original.laneStatuses = laneStatuses;
    }
    this.original = original;
    notifyAll();
  }
}
