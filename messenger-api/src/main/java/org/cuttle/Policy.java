package org.cuttle;

import java.util.List;
import org.cuttle.config.Values;
import org.cuttle.session.Session;

/**
 * What a fault does to a connection, and the connection's limits. Immutable. The presets are
 * Ceph's.
 *
 * <p>The dialler asks for a lossy or a lossless session. An acceptor whose policy is lossless
 * serves both; one whose policy is lossy refuses a dialler that asks for more.
 */
public final class Policy {
  private static final int MAX_BYTES = 1 << 30;

  enum Role {
    CLIENT,
    SERVER,
    PEER
  }

  private final String name;
  final Role role;
  final boolean lossless;

  /** Whether the connection goes on, with a new session, after its peer has restarted. */
  final boolean reuse;

  final int queueBytes;
  final int windowBytes;
  final int lanes;

  private Policy(
      String name,
      Role role,
      boolean lossless,
      boolean reuse,
      int queueBytes,
      int windowBytes,
      int lanes) {
    this.lanes = lanes;
    this.name = name;
    this.role = role;
    this.lossless = lossless;
    this.reuse = reuse;
    this.queueBytes = queueBytes;
    this.windowBytes = windowBytes;
  }

  private static Policy preset(String name, Role role, boolean lossless, boolean reuse) {
    return new Policy(name, role, lossless, reuse, 8 << 20, 4 << 20, 1);
  }

  /** Dials once. A fault ends the connection, with one reset event. */
  public static Policy lossyClient() {
    return preset("lossy client", Role.CLIENT, false, false);
  }

  /** Redials and resumes. If the peer restarts, raises a remote reset and starts a new session. */
  public static Policy losslessClient() {
    return preset("lossless client", Role.CLIENT, true, true);
  }

  /** Never dials, and keeps nothing for a client whose link has broken. */
  public static Policy statelessServer() {
    return preset("stateless server", Role.SERVER, false, false);
  }

  /** Never dials, and keeps a client's session until it comes back or the session times out. */
  public static Policy statefulServer() {
    return preset("stateful server", Role.SERVER, true, false);
  }

  /** Either end dials and redials, and both share one session. A peer's restart ends it. */
  public static Policy losslessPeer() {
    return preset("lossless peer", Role.PEER, true, false);
  }

  /** As {@link #losslessPeer}, but after a peer's restart the same connection goes on. */
  public static Policy losslessPeerWithReuse() {
    return preset("lossless peer with reuse", Role.PEER, true, true);
  }

  /**
   * Sets how many unacknowledged bytes each priority may queue before {@code send} pushes back. The
   * last message may take the queue over it. The default is 8 MiB and the least is 128 KiB.
   */
  public Policy withQueueLimit(int bytes) {
    Settings.checkRange("The queue limit", bytes, Session.MIN_QUEUE_BYTES, MAX_BYTES);
    return new Policy(name, role, lossless, reuse, bytes, windowBytes, lanes);
  }

  /**
   * Sets how many bytes the peer may send, for each priority, beyond what the application has let
   * go. The default is 4 MiB and the least is 256 KiB.
   */
  public Policy withWindow(int bytes) {
    Settings.checkRange("The window", bytes, Session.MIN_WINDOW_BYTES, MAX_BYTES);
    return new Policy(name, role, lossless, reuse, queueBytes, bytes, lanes);
  }

  /**
   * Sets how many lanes {@link Messenger#connect} makes, from 1 to 64. Each is a session with a
   * link, limits and events of its own, on the next worker at each end. {@link Connection#lane}
   * picks one by a flow key, and a dispatcher sees each as a connection.
   */
  public Policy withLanes(int lanes) {
    Settings.checkRange("The number of lanes", lanes, 1, 64);
    return new Policy(name, role, lossless, reuse, queueBytes, windowBytes, lanes);
  }

  /** Returns the preset of that name, with these limits. */
  Policy withPreset(String wanted) {
    List<Policy> presets =
        List.of(
            lossyClient(),
            losslessClient(),
            statelessServer(),
            statefulServer(),
            losslessPeer(),
            losslessPeerWithReuse());
    for (Policy preset : presets) {
      if (Values.fold(preset.name).equals(Values.fold(wanted))) {
        return preset.withQueueLimit(queueBytes).withWindow(windowBytes).withLanes(lanes);
      }
    }
    throw new IllegalArgumentException(
        "'" + wanted + "' is not one of: " + Values.showList(presets));
  }

  @Override
  public String toString() {
    return name;
  }
}
