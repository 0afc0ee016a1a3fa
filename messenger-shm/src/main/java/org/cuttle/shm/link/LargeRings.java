package org.cuttle.shm.link;

import java.util.ArrayList;
import java.util.List;
import org.cuttle.transport.DriverHost;

/**
 * Lends a few of one worker's links the memory for a large ring, and takes it back from those that
 * have gone idle.
 */
final class LargeRings {
  private static final int MOST = 32;

  /** A ring grows only if the memory limit then still has room for two hundred new links. */
  private static final int RESERVE_BYTES = 200 * RingFiles.FIRST_BYTES;

  private static final long IDLE_NANOS = 500_000_000;

  private final DriverHost host;
  private final ShmDirectory directory;
  private final List<ShmLink> holders = new ArrayList<>();
  private long nextTickNanos = Long.MAX_VALUE;
  private long refusedUntilNanos;

  LargeRings(DriverHost host, ShmDirectory directory) {
    this.directory = directory;
    this.host = host;
  }

  /** Returns whether the files have grown. */
  boolean tryGrow(ShmLink link, RingFiles files) {
    if (holders.size() == MOST || host.nowNanos() < refusedUntilNanos) {
      return false;
    }
    if (directory.hasSpareRoom() && host.tryCharge(RingFiles.GROWTH_BYTES + RESERVE_BYTES)) {
      host.refund(RESERVE_BYTES);
      if (files.grow()) {
        holders.add(link);
        nextTickNanos = Math.min(nextTickNanos, host.nowNanos() + IDLE_NANOS);
        return true;
      }
      host.refund(RingFiles.GROWTH_BYTES);
    }
    refusedUntilNanos = host.nowNanos() + IDLE_NANOS;
    return false;
  }

  /** Does nothing if the link has no large ring. */
  void release(ShmLink link) {
    if (holders.remove(link)) {
      host.refund(RingFiles.GROWTH_BYTES);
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
