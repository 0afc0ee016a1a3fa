package org.cuttle.internal.telemetry;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.cuttle.metrics.PeerMetrics;
import org.jspecify.annotations.Nullable;

/**
 * A messenger's {@link PeerGroup}s. Until the application registers an observer of the metrics,
 * there are no groups and nothing is measured. Any thread may call it.
 */
public final class PeerGroups {
  /** Peers choose their own types, and each makes many series in a metrics system. */
  private static final int MAX_TYPES = 32;

  private final Set<String> configuredTypes;
  private final Warnings warnings;
  private final Set<String> otherTypes = new HashSet<>();
  private final Map<List<String>, PeerGroup> groups = new LinkedHashMap<>();
  private final List<Consumer<? super PeerMetrics>> observers = new ArrayList<>();
  private volatile PeerGroup.@Nullable Levels levels;

  public PeerGroups(Set<String> configuredTypes, Warnings warnings) {
    this.configuredTypes = configuredTypes;
    this.warnings = warnings;
  }

  public boolean isOn() {
    return levels != null;
  }

  public synchronized void observe(
      Consumer<? super PeerMetrics> observer, PeerGroup.Levels levels) {
    this.levels = levels;
    observers.add(observer);
    groups.values().forEach(observer);
  }

  /** It must be on. */
  public synchronized PeerGroup of(@Nullable String peerType, @Nullable String transport) {
    List<String> key =
        List.of(
            peerType == null ? "unknown" : bounded(peerType),
            transport == null ? "none" : transport);
    PeerGroup group = groups.get(key);
    if (group == null) {
      group = new PeerGroup(key.getFirst(), key.getLast(), requireNonNull(levels));
      groups.put(key, group);
      for (Consumer<? super PeerMetrics> observer : observers) {
        try {
          observer.accept(group);
        } catch (RuntimeException e) {
          warnings.warn(Warning.CALLBACK_THREW, "An observer threw", e);
        }
      }
    }
    return group;
  }

  private String bounded(String type) {
    if (otherTypes.size() < MAX_TYPES && !configuredTypes.contains(type)) {
      otherTypes.add(type);
    }
    return configuredTypes.contains(type) || otherTypes.contains(type) ? type : "other";
  }
}
