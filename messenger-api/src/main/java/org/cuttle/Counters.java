package org.cuttle;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.cuttle.metrics.Counter;

/**
 * A worker's or a connection's counts. Only the worker adds to them; any thread may read them. A
 * connection's are summed into its worker's when those are read, so that counting is one store.
 */
@SuppressWarnings("EnumOrdinal") // An array index is what keeps a look-up off the hot path.
final class Counters {
  private static final Set<Counter> LEVELS =
      EnumSet.range(Counter.CONNECTIONS, Counter.MEMORY_IN_USE);
  private static final List<Counter> GROWING =
      Stream.of(Counter.values()).filter(each -> !LEVELS.contains(each)).toList();
  private static final int COUNTERS = Counter.values().length;

  private static final VarHandle COUNT = MethodHandles.arrayElementVarHandle(long[].class);

  // These change with every message, and a field costs less than a place in an array.
  private long messagesSent;
  private long bytesSent;
  private long messagesReceived;
  private long bytesReceived;
  private long bytesCopied;

  private final long[] counts = new long[COUNTERS];
  private final Set<Counters> parts = new HashSet<>(0);

  void onSent(int bytes) {
    messagesSent++;
    bytesSent += bytes;
  }

  void onReceived(int bytes) {
    messagesReceived++;
    bytesReceived += bytes;
  }

  void onCopied(int bytes) {
    bytesCopied += bytes;
  }

  /** A plain store: an opaque one would stop the compiler from keeping anything in a register. */
  void add(Counter counter, long amount) {
    counts[counter.ordinal()] += amount;
  }

  /** For the one instance that belongs to no worker, to which any thread may add. */
  void addShared(Counter counter, long amount) {
    COUNT.getAndAdd(counts, counter.ordinal(), amount);
  }

  synchronized void include(Counters part) {

    parts.add(part);
  }

  /** Takes over the counts of a connection that has finished. */
  synchronized void absorb(Counters part) {

    parts.remove(part);
    GROWING.forEach(each -> add(each, part.get(each)));
  }

  synchronized Map<Counter, Long> addTo(Map<Counter, Long> totals) {
    for (Counter each : GROWING) {
      long total = get(each);
      for (Counters part : parts) {
        total += part.get(each);
      }
      totals.merge(each, total, Long::sum);
    }
    return totals;
  }

  private long get(Counter counter) {
    return (long) COUNT.getOpaque(counts, counter.ordinal())
        + switch (counter) {
          case MESSAGES_SENT -> messagesSent;
          case BYTES_SENT -> bytesSent;
          case MESSAGES_RECEIVED -> messagesReceived;
          case BYTES_RECEIVED -> bytesReceived;
          case BYTES_COPIED -> bytesCopied;
          default -> 0;
        };
  }
}
