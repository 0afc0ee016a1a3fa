package org.cuttle.internal.budget;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A messenger's throttles: one for each type of peer that has been given limits, and an overall one
 * for all peers. Any thread may call it.
 */
public final class ThrottleTable {
  /** The overall throttle has the key null. */
  private final Map<@Nullable String, Throttle> byType = new HashMap<>();

  /** Returns the throttles for a type of peer: its own, and then the overall one. */
  public synchronized List<Throttle> of(String peerType) {
    return Stream.of(byType.get(peerType), byType.get(null)).filter(Objects::nonNull).toList();
  }

  /** Sets the limits for a type of peer, or with null the overall ones. */
  public synchronized void set(@Nullable String peerType, long bytes, int messages) {
    byType.computeIfAbsent(peerType, _ -> new Throttle(bytes, messages)).setLimits(bytes, messages);
  }

  /** Takes a throttle out of the table. It lets through all who still wait for it. */
  public synchronized void remove(@Nullable String peerType) {
    Throttle removed = byType.remove(peerType);
    if (removed != null) {
      removed.setLimits(Long.MAX_VALUE, Integer.MAX_VALUE);
    }
  }
}
