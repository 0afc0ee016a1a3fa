package org.cuttle.micrometer;

import static java.util.Objects.requireNonNull;

import java.util.EnumMap;
import java.util.Map;
import org.cuttle.Messenger;
import org.cuttle.metrics.Counter;

/**
 * Caches a messenger's counters for the length of one scrape. Reading the counters visits every
 * connection, so one snapshot serves all the meters. Micrometer does not say when a scrape begins,
 * so a new snapshot is taken when a counter is asked for a second time. Any thread may call it.
 */
final class CounterSnapshot {
  /**
   * No scrape takes this long. An older snapshot is therefore replaced, even for a counter that has
   * not been read from it.
   */
  private static final long MAX_AGE_NANOS = 100_000_000;

  private final Messenger messenger;
  private Map<Counter, Long> unread = new EnumMap<>(Counter.class);
  private long takenAtNanos;

  CounterSnapshot(Messenger messenger) {
    this.messenger = messenger;
  }

  synchronized double get(Counter counter) {
    if (!unread.containsKey(counter) || System.nanoTime() - takenAtNanos > MAX_AGE_NANOS) {
      unread = new EnumMap<>(messenger.counters());
      takenAtNanos = System.nanoTime();
    }
    return requireNonNull(unread.remove(counter));
  }
}
