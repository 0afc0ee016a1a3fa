package org.cuttle.internal.settings;

import java.util.List;
import java.util.Locale;
import org.cuttle.Policy;
import org.cuttle.internal.session.Session;

/** The values behind a {@link Policy}. */
public record ConnectionPolicy(Preset preset, int queueBytes, int windowBytes, int lanes) {
  private static final int MAX_BYTES = 1 << 30;

  public enum Preset {
    LOSSY_CLIENT,
    LOSSLESS_CLIENT,
    STATELESS_SERVER,
    STATEFUL_SERVER,
    LOSSLESS_PEER,
    LOSSLESS_PEER_WITH_REUSE,
    PERSISTENT_CLIENT,
    PERSISTENT_PEER;

    @Override
    public String toString() {
      return name().toLowerCase(Locale.ROOT).replace('_', ' ');
    }
  }

  public ConnectionPolicy {
    Settings.checkRange("The queue limit", queueBytes, Session.MIN_QUEUE_BYTES, MAX_BYTES);
    Settings.checkRange("The window", windowBytes, Session.MIN_WINDOW_BYTES, MAX_BYTES);
    Settings.checkRange("The number of lanes", lanes, 1, 64);
  }

  public ConnectionPolicy(Preset preset) {
    this(preset, 8 << 20, 4 << 20, 1);
  }

  /** Returns whether it never dials. */
  public boolean isServer() {
    return preset == Preset.STATELESS_SERVER || preset == Preset.STATEFUL_SERVER;
  }

  /** Returns whether either end may dial, with one session between the two. */
  public boolean isPeer() {
    return preset == Preset.LOSSLESS_PEER
        || preset == Preset.LOSSLESS_PEER_WITH_REUSE
        || preset == Preset.PERSISTENT_PEER;
  }

  public boolean isLossless() {
    return preset != Preset.LOSSY_CLIENT && preset != Preset.STATELESS_SERVER;
  }

  /** Returns whether the connection goes on, with a new session, after its peer has restarted. */
  public boolean survivesRestart() {
    return preset == Preset.LOSSLESS_CLIENT
        || preset == Preset.LOSSLESS_PEER_WITH_REUSE
        || isPersistent();
  }

  /**
   * Returns whether a connection that the application dialled goes on, with a new session, however
   * the last one ended.
   */
  public boolean isPersistent() {
    return preset == Preset.PERSISTENT_CLIENT || preset == Preset.PERSISTENT_PEER;
  }

  public boolean hasDefaultLimits() {
    return equals(new ConnectionPolicy(preset).withLanes(lanes));
  }

  public ConnectionPolicy withQueueLimit(int bytes) {
    return new ConnectionPolicy(preset, bytes, windowBytes, lanes);
  }

  public ConnectionPolicy withWindow(int bytes) {
    return new ConnectionPolicy(preset, queueBytes, bytes, lanes);
  }

  public ConnectionPolicy withLanes(int count) {
    return new ConnectionPolicy(preset, queueBytes, windowBytes, count);
  }

  /** Returns the preset of that name, with these limits. */
  ConnectionPolicy withPreset(String name) {
    for (Preset each : Preset.values()) {
      if (Values.fold(each.toString()).equals(Values.fold(name))) {
        return new ConnectionPolicy(each, queueBytes, windowBytes, lanes);
      }
    }
    throw new IllegalArgumentException(
        "'" + name + "' is not one of: " + Values.showList(List.of(Preset.values())));
  }

  @Override
  public String toString() {
    return preset.toString();
  }
}
