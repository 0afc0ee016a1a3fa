package org.cuttle.shm.link;

import java.util.ArrayList;
import java.util.List;
import org.cuttle.transport.DriverHost;

/**
 * Decides which of one worker's links may grow their outgoing ring to the large size. Up to 32
 * links may, as far as the memory limit and the file system have room. A ring is shrunk again once
 * its link has stopped needing the large size. Only that worker may use it.
 */
final class LargeRings {
  private static final int MOST = 32;

  /** A ring grows only if the memory limit then still has room for this many new links. */
  private static final int RESERVE_LINKS = 200;

  private static final long IDLE_NANOS = 300_000_000;

  private final DriverHost host;
  private final ShmDirectory directory;
  private final List<ShmLink> holders = new ArrayList<>();
  private long nextTickNanos = Long.MAX_VALUE;
  private long refusedUntilNanos;

  LargeRings(DriverHost host, ShmDirectory directory) {
    this.directory = directory;
    this.host = host;
  }

  /**
   * Tries to grow a link's file to the size of a large ring. Returns whether the file has that size
   * afterwards.
   */
  boolean tryGrow(ShmLink link, RingFiles files) {
    if (holders.contains(link)) {
      return true; // The link had begun to shrink its ring, but its file is still large.
    }
    if (holders.size() == MOST || host.nowNanos() < refusedUntilNanos) {
      return false;
    }
    int reserveBytes = RESERVE_LINKS * directory.cost.firstBytes();
    if (directory.hasSpareRoom(0) && host.tryCharge(directory.cost.growthBytes() + reserveBytes)) {
      host.refund(reserveBytes);
      if (files.grow()) {
        holders.add(link);
        nextTickNanos = Math.min(nextTickNanos, host.nowNanos() + IDLE_NANOS);
        return true;
      }
      host.refund(directory.cost.growthBytes());
    }
    refusedUntilNanos = host.nowNanos() + IDLE_NANOS;
    return false;
  }

  /** Does nothing if the link has no large ring. */
  void release(ShmLink link) {
    if (holders.remove(link)) {
      host.refund(directory.cost.growthBytes());
    }
  }

  long nextTickNanos() {
    return nextTickNanos;
  }

  void tick(long nowNanos) {
    if (nowNanos >= nextTickNanos) {
      for (int i = holders.size() - 1; i >= 0; i--) {
        if (holders.get(i).shrinkIfUnused()) {
          release(holders.get(i));
        }
      }
      nextTickNanos = holders.isEmpty() ? Long.MAX_VALUE : nowNanos + IDLE_NANOS;
    }
  }
}
