package org.cuttle.internal.runtime;

import java.net.InetAddress;
import java.util.LinkedHashMap;

/**
 * Remembers, for a minute, each host that did not answer a dial on some transport. Other
 * connections to that host then try the transport last, and need not wait to find out the same
 * thing. Any thread may call it.
 */
public final class SlowRoutes {
  private static final long MEMORY_NANOS = 60_000_000_000L;
  private static final int MAX_ENTRIES = 4096;

  private record Key(String scheme, InetAddress host) {}

  /** When each is forgotten, soonest first. */
  private final LinkedHashMap<Key, Long> ends = new LinkedHashMap<>();

  public synchronized void remember(String scheme, InetAddress host, long nowNanos) {
    ends.putLast(new Key(scheme, host), nowNanos + MEMORY_NANOS);
    if (ends.size() > MAX_ENTRIES) {
      ends.pollFirstEntry();
    }
  }

  public synchronized void forget(String scheme, InetAddress host) {
    ends.remove(new Key(scheme, host));
  }

  public synchronized boolean contains(String scheme, InetAddress host, long nowNanos) {
    return nowNanos < ends.getOrDefault(new Key(scheme, host), Long.MIN_VALUE);
  }
}
