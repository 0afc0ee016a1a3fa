package org.cuttle;

import java.util.Collection;
import java.util.Comparator;

/**
 * One worker's share of the memory for messages that have arrived in part, outside the bulk budget.
 * Over the limit, the connection with the oldest one gives its memory up.
 */
final class Partials {
  /** Each takes a search of all the connections. */
  private static final int MAX_EVICTIONS_AT_ONCE = 16;

  private final Collection<Connection> connections;
  private final long limitBytes;
  private long bytes;

  Partials(Collection<Connection> connections, long limitBytes) {
    this.connections = connections;
    this.limitBytes = limitBytes;
  }

  void add(long change) {
    bytes += change;
  }

  void enforce(Connection spared) {
    for (int i = 0; i < MAX_EVICTIONS_AT_ONCE && bytes > limitBytes; i++) {
      connections.stream()
          .filter(each -> each != spared)
          .map(each -> each.lifecycle.bulkWatch)
          .filter(BulkWatch::holdsPartial)
          .min(Comparator.comparingLong(BulkWatch::oldestPartial))
          .ifPresent(BulkWatch::evict);
    }
  }
}
