package org.cuttle.shm.link;

import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Knows which IP addresses are this host's. Any thread may call it. */
final class LocalAddresses {
  private static final long REFRESH_NANOS = 1_000_000_000;

  private final AtomicLong listedAtNanos = new AtomicLong(System.nanoTime());
  private volatile @Nullable Set<InetAddress> known;

  /** Lists the interfaces again before it says no. */
  boolean contains(InetAddress address) {
    return containedLately(address) || list().contains(address);
  }

  /**
   * Listing the interfaces is slow, and a worker asks at each dial. So after the first time another
   * thread does that.
   */
  boolean containedLately(InetAddress address) {
    if (address.isLoopbackAddress() || address.isAnyLocalAddress()) {
      return true;
    }
    long listedAt = listedAtNanos.get();
    long now = System.nanoTime();
    Set<InetAddress> latest = known;
    if (latest == null) {
      latest = list();
    } else if (now - listedAt >= REFRESH_NANOS && listedAtNanos.compareAndSet(listedAt, now)) {
      Thread.startVirtualThread(this::list);
    }
    return latest.contains(address);
  }

  private Set<InetAddress> list() {
    Set<InetAddress> found;
    try {
      found =
          NetworkInterface.networkInterfaces()
              .flatMap(NetworkInterface::inetAddresses)
              .collect(Collectors.toSet());
    } catch (SocketException none) {
      found = Set.of();
    }
    known = found;
    return found;
  }
}
