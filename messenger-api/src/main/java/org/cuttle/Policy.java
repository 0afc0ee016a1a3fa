package org.cuttle;

import org.cuttle.internal.settings.ConnectionPolicy;
import org.cuttle.internal.settings.ConnectionPolicy.Preset;
import org.cuttle.internal.settings.Limits;

/**
 * Says what a connection does when its link breaks or its peer restarts, and sets the connection's
 * limits. Start from one of the presets, which are the static methods. All but the two persistent
 * presets are modelled on Ceph's policies. Immutable.
 *
 * <p>A preset sets no limits. For each limit that a policy does not set, the messenger's
 * {@linkplain MessengerBuilder#policy(Policy) general} limit applies.
 *
 * <p>A <i>lossless</i> session outlives a broken link, and resumes on a new one with no message
 * lost or repeated. A <i>lossy</i> session ends with its link. The end that dials asks for one kind
 * or the other. If the accepting end's policy is lossless, it serves both kinds. If its policy is
 * lossy, it refuses a dialler that asks for a lossless session.
 */
public final class Policy {
  final ConnectionPolicy values;

  Policy(ConnectionPolicy values) {
    this.values = values;
  }

  private Policy(Preset preset) {
    this(new ConnectionPolicy(preset, Limits.NONE));
  }

  /**
   * Returns a policy that dials once, and never again. A broken link ends the connection, with one
   * call of {@link Dispatcher#onReset}.
   */
  public static Policy lossyClient() {
    return new Policy(Preset.LOSSY_CLIENT);
  }

  /**
   * Returns a policy that dials again when a link breaks, and resumes the session. If the peer has
   * restarted, {@link Dispatcher#onRemoteReset} is called, and the connection goes on with a new
   * session.
   */
  public static Policy losslessClient() {
    return new Policy(Preset.LOSSLESS_CLIENT);
  }

  /** Returns a policy that never dials, and keeps nothing for a client whose link has broken. */
  public static Policy statelessServer() {
    return new Policy(Preset.STATELESS_SERVER);
  }

  /**
   * Returns a policy that never dials. When a client's link breaks, its session is kept until the
   * client comes back or the session times out.
   */
  public static Policy statefulServer() {
    return new Policy(Preset.STATEFUL_SERVER);
  }

  /**
   * Returns a policy for equals, under which either end may dial, and dial again when a link
   * breaks. The two ends have one session between them, even if both dial at once. If the peer
   * restarts, the connection ends.
   */
  public static Policy losslessPeer() {
    return new Policy(Preset.LOSSLESS_PEER);
  }

  /**
   * As {@link #losslessPeer}, but after a peer's restart the same connection goes on, with a new
   * session.
   */
  public static Policy losslessPeerWithReuse() {
    return new Policy(Preset.LOSSLESS_PEER_WITH_REUSE);
  }

  /**
   * As {@link #losslessClient}, but the connection outlasts any outage. When its session times out,
   * is refused or is ended by the peer, the connection reports the messages that were lost, reports
   * a reset to the {@link Dispatcher}, and goes on dialling for a new session. The peer cannot
   * close such a connection.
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
   * Returns this policy with a queue limit: how many unacknowledged bytes a connection may hold
   * before {@code send} returns {@link SendResult#BACK_PRESSURED}. Each priority and {@linkplain
   * Envelope#onBehalfOf depth} has a queue of its own, with this limit. The last message that is
   * accepted may take a queue over the limit. The default is 8 MiB and the least is 128 KiB.
   *
   * <p>{@code request}, {@code call} and {@code openStream}, which do not wait for room, ignore the
   * default limit. They keep to a limit that you have set.
   */
  public Policy withQueueLimit(int bytes) {
    return with(values.limits().withQueueLimit(bytes));
  }

  /**
   * Returns this policy with a flow-control window: how many bytes the peer may send beyond those
   * that this end has dispatched. Each priority and {@linkplain Envelope#onBehalfOf depth} has a
   * window of its own. The default is 4 MiB and the least is 256 KiB.
   */
  public Policy withWindow(int bytes) {
    return with(values.limits().withWindow(bytes));
  }

  /**
   * Returns this policy with the number of lanes that {@link Messenger#connect} makes, from 1 to
   * 64. The default is 1. Lanes are parallel connections to one peer, which spread its traffic over
   * the workers at each end. Each lane has a session, a link, limits and events of its own, and a
   * dispatcher sees each as a connection. {@link Connection#lane} picks a lane by a flow key.
   */
  public Policy withLanes(int lanes) {
    return new Policy(values.withLanes(lanes));
  }

  /**
   * Returns this policy with the queue limit and the window of {@code other}. A limit that {@code
   * other} does not set is not set in the result either.
   */
  public Policy withLimitsOf(Policy other) {
    return new Policy(values.withSizesOf(other.values.limits()));
  }

  @Override
  public String toString() {
    return values.toString();
  }

  private Policy with(Limits limits) {
    return new Policy(new ConnectionPolicy(values.preset(), limits));
  }
}
