package org.cuttle.internal.telemetry;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.cuttle.metrics.Counter;

/**
 * The counts of one worker or of one connection. Only the worker adds to them, except through
 * {@link #addFromAnyThread}, and any thread may read them. A connection's counts are added to its
 * worker's only when the worker's are read, so that counting an event takes a single store.
 */
@SuppressWarnings("EnumOrdinal") // An array index is what keeps a look-up off the hot path.
public final class Counters {

  private static final List<Counter> GROWING =
      Stream.of(Counter.values()).filter(each -> !each.isLevel()).toList();
  private static final int COUNTERS = Counter.values().length;

  private static final VarHandle COUNT = MethodHandles.arrayElementVarHandle(long[].class);

  // These change with every message, and updating a field is cheaper than an array element.

  private long messagesSent;
  private long bytesSent;
  private long messagesReceived;
  private long bytesReceived;
  private long bytesCopied;
  private long doorbells;

  private final long[] counts = new long[COUNTERS];
  private final Set<Counters> parts = new HashSet<>(0);

  public void onSent(int bytes) {
    messagesSent++;
    bytesSent += bytes;
  }

  public void onReceived(int bytes) {
    messagesReceived++;
    bytesReceived += bytes;
  }

  public void onCopied(int bytes) {
    bytesCopied += bytes;
  }

  /** It is a plain store, since an opaque one would act as a compiler barrier on the hot path. */
  public void add(Counter counter, long amount) {
    if (counter == Counter.DOORBELLS) {
      doorbells += amount;
    } else {
      counts[counter.ordinal()] += amount;
    }
  }

  /** For a count that any thread may add to, and that none adds to with {@link #add}. */
  public void addFromAnyThread(Counter counter, long amount) {
    COUNT.getAndAdd(counts, counter.ordinal(), amount);
  }

  public synchronized void include(Counters part) {

    parts.add(part);
  }

  /** Takes over the counts of a connection that has finished. */
  public synchronized void absorb(Counters part) {

    parts.remove(part);
    GROWING.forEach(each -> add(each, part.get(each)));
  }

  public synchronized Map<Counter, Long> addTo(Map<Counter, Long> totals) {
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
          case DOORBELLS -> doorbells;
          default -> 0;
        };
  }
}
