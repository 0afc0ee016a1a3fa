package org.cuttle.shm.link;

import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.util.Set;
import java.util.stream.Collectors;

/** Knows which IP addresses are this host's. Any thread may call it. */
final class LocalAddresses {
  /** Listing the interfaces takes several system calls, and a worker asks at each dial. */
  private static final long REFRESH_NANOS = 1_000_000_000;

  private Set<InetAddress> known = Set.of();
  private long listedAtNanos = System.nanoTime() - REFRESH_NANOS;

  synchronized boolean contains(InetAddress address) {
    if (address.isLoopbackAddress() || address.isAnyLocalAddress()) {
      return true;
    }
    if (System.nanoTime() - listedAtNanos >= REFRESH_NANOS) {
      try {
        known =
            NetworkInterface.networkInterfaces()
                .flatMap(NetworkInterface::inetAddresses)
                .collect(Collectors.toSet());
      } catch (SocketException e) {
        // The last list stays.
      }
      listedAtNanos = System.nanoTime();
    }
    return known.contains(address);
  }
}
