package org.cuttle.internal.settings;

import java.util.List;
import java.util.Locale;
import org.cuttle.Policy;
import org.jspecify.annotations.Nullable;

/**
 * The values of a {@link Policy}: a preset and limits. A policy that the application makes may
 * leave limits unset. In the policy that a connection has, the unset limits have been filled in
 * from the settings. Immutable.
 *
 * @param chosen the limits of the policy that the application dialled under, which outrank the
 *     settings. It is null if the connection has the settings' policy for its peer
 */
public record ConnectionPolicy(Preset preset, Limits limits, @Nullable Limits chosen) {

  public enum Preset {
    LOSSY_CLIENT,
    LOSSLESS_CLIENT,
    STATELESS_SERVER,
    STATEFUL_SERVER,
    LOSSLESS_PEER,
    LOSSLESS_PEER_WITH_REUSE,
    PERSISTENT_CLIENT,
    PERSISTENT_PEER;

    static Preset named(String name) {
      for (Preset each : values()) {
        if (Values.fold(each.toString()).equals(Values.fold(name))) {
          return each;
        }
      }
      throw new IllegalArgumentException(
          "'" + name + "' is not one of: " + Values.showList(List.of(values())));
    }

    @Override
    public String toString() {
      return name().toLowerCase(Locale.ROOT).replace('_', ' ');
    }
  }

  public ConnectionPolicy(Preset preset, Limits limits) {
    this(preset, limits, null);
  }

  public int queueBytes() {
    return limits.queueBytesOrDefault();
  }

  /** Returns whether the application has chosen the queue limit. */
  public boolean setsQueueLimit() {
    return limits.queueBytes() != 0;
  }

  public int windowBytes() {
    return limits.windowBytes();
  }

  public int lanes() {
    return limits.lanes();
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

  public ConnectionPolicy withLanes(int count) {
    return new ConnectionPolicy(preset, limits.withLanes(count), chosen);
  }

  /**
   * Returns this policy as one that the application chose, with its unset limits from {@code
   * general}.
   */
  public ConnectionPolicy orElse(Limits general) {
    return new ConnectionPolicy(preset, limits.orElse(general), limits);
  }

  public ConnectionPolicy withSizesOf(Limits other) {
    return new ConnectionPolicy(
        preset, new Limits(other.queueBytes(), other.windowBytes(), lanes()), chosen);
  }

  @Override
  public String toString() {
    return preset.toString();
  }
}
