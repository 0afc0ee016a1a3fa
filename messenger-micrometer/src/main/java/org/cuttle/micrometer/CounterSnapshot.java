package org.cuttle.micrometer;

import static java.util.Objects.requireNonNull;

import java.util.EnumMap;
import java.util.Map;
import org.cuttle.Messenger;
import org.cuttle.metrics.Counter;

/**
 * A messenger's counters, for the meters of one scrape. Reading them visits every connection, so
 * that is done once for all: a meter that asks for the second time begins the next scrape. Any
 * thread may call it.
 */
final class CounterSnapshot {
  /**
   * No scrape takes this long, so older values are not used even by a meter that has not had them.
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
