package org.cuttle;

import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLongArray;
import org.cuttle.metrics.Counter;
import org.jspecify.annotations.Nullable;

/** A worker's or a connection's counts. Only the worker adds to them; any thread may read them. */
@SuppressWarnings("EnumOrdinal") // An array index is what keeps a look-up off the hot path.
final class Counters {
  /** The counters that grow. The levels come after them. */
  private static final List<Counter> GROWING =
      List.of(Counter.values()).subList(0, Counter.CONNECTIONS.ordinal());

  private final AtomicLongArray counts = new AtomicLongArray(GROWING.size());
  private final @Nullable Counters parent;

  /** Makes counts that are also added to {@code parent}. */
  Counters(@Nullable Counters parent) {
    this.parent = parent;
  }

  void add(Counter counter, long amount) {
    addHere(counter.ordinal(), amount);
    if (parent != null) {
      parent.addHere(counter.ordinal(), amount);
    }
  }

  /** For the one instance that belongs to no worker, to which any thread may add. */
  void addShared(Counter counter, long amount) {
    counts.addAndGet(counter.ordinal(), amount);
  }

  Map<Counter, Long> addTo(Map<Counter, Long> totals) {
    GROWING.forEach(each -> totals.merge(each, counts.getOpaque(each.ordinal()), Long::sum));
    return totals;
  }

  private void addHere(int index, long amount) {
    counts.setOpaque(index, counts.getPlain(index) + amount);
  }
}
