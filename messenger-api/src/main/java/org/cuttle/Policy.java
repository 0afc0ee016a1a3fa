package org.cuttle;

import org.cuttle.internal.settings.ConnectionPolicy;
import org.cuttle.internal.settings.ConnectionPolicy.Preset;
import org.cuttle.internal.settings.Limits;

/**
 * What a fault does to a connection, and the connection's limits. Immutable. All but the persistent
 * presets are Ceph's.
 *
 * <p>A preset sets no limits. A limit that a policy does not set is the messenger's general one.
 *
 * <p>The dialler asks for a lossy or a lossless session. An acceptor whose policy is lossless
 * serves both; one whose policy is lossy refuses a dialler that asks for more.
 */
public final class Policy {
  final ConnectionPolicy values;

  Policy(ConnectionPolicy values) {
    this.values = values;
  }

  private Policy(Preset preset) {
    this(new ConnectionPolicy(preset, Limits.NONE));
  }

  /** Dials once. A fault ends the connection, with one reset event. */
  public static Policy lossyClient() {
    return new Policy(Preset.LOSSY_CLIENT);
  }

  /** Redials and resumes. If the peer restarts, raises a remote reset and starts a new session. */
  public static Policy losslessClient() {
    return new Policy(Preset.LOSSLESS_CLIENT);
  }

  /** Never dials, and keeps nothing for a client whose link has broken. */
  public static Policy statelessServer() {
    return new Policy(Preset.STATELESS_SERVER);
  }

  /** Never dials, and keeps a client's session until it comes back or the session times out. */
  public static Policy statefulServer() {
    return new Policy(Preset.STATEFUL_SERVER);
  }

  /** Either end dials and redials, and both share one session. A peer's restart ends it. */
  public static Policy losslessPeer() {
    return new Policy(Preset.LOSSLESS_PEER);
  }

  /** As {@link #losslessPeer}, but after a peer's restart the same connection goes on. */
  public static Policy losslessPeerWithReuse() {
    return new Policy(Preset.LOSSLESS_PEER_WITH_REUSE);
  }

  /**
   * As {@link #losslessClient}, but it outlasts any outage. When its session times out, is refused
   * or is ended by the peer, it reports what was lost, raises a reset, and goes on dialling for a
   * new one. Only this end can close it.
   */
  public static Policy persistentClient() {
    return new Policy(Preset.PERSISTENT_CLIENT);
  }

  /**
   * As {@link #losslessPeerWithReuse}, but a connection that {@link Messenger#connect} has returned
   * lasts as a {@link #persistentClient}'s does.
   */
  public static Policy persistentPeer() {
    return new Policy(Preset.PERSISTENT_PEER);
  }

  /**
   * Sets how many unacknowledged bytes each priority and depth may queue before {@code send} pushes
   * back. The last message may take the queue over it. The default is 8 MiB and the least is 128
   * KiB. Requests that do not wait for room ignore the default, and keep to a limit that is set.
   */
  public Policy withQueueLimit(int bytes) {
    return with(values.limits().withQueueLimit(bytes));
  }

  /**
   * Sets how many bytes the peer may send, for each priority and depth, beyond what has been
   * dispatched. The default is 4 MiB and the least is 256 KiB.
   */
  public Policy withWindow(int bytes) {
    return with(values.limits().withWindow(bytes));
  }

  /**
   * Sets how many lanes {@link Messenger#connect} makes, from 1 to 64. Each is a session with a
   * link, limits and events of its own, on the next worker at each end. {@link Connection#lane}
   * picks one by a flow key, and a dispatcher sees each as a connection.
   */
  public Policy withLanes(int lanes) {
    return new Policy(values.withLanes(lanes));
  }

  /** Takes the queue limit and the window of another policy. */
  public Policy withLimitsOf(Policy other) {
    return with(new Limits(other.values.queueBytes(), other.values.windowBytes(), values.lanes()));
  }

  @Override
  public String toString() {
    return values.toString();
  }

  private Policy with(Limits limits) {
    return new Policy(new ConnectionPolicy(values.preset(), limits));
  }
}
