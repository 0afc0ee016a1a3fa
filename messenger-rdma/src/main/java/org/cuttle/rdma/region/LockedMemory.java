package org.cuttle.rdma.region;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.atomic.AtomicLong;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.TransportUnavailableException;

/**
 * Tracks how much more memory a messenger may lock within the process's locked-memory limit. A
 * hardware device also locks memory for each queue pair. So a queue pair's worth is set aside in
 * advance for every link that the receive buffers have room for. Any thread may call it.
 */
public final class LockedMemory {
  public static final String CURE = "Raise it (ulimit -l, or LimitMEMLOCK= under systemd).";

  /** Left for multicast groups, and for what a device locks beyond the estimate. */
  public static final int MARGIN_BYTES = 512 * 1024;

  private final Verbs verbs;
  private final AtomicLong setAside = new AtomicLong();
  private final AtomicLong unlocks = new AtomicLong();

  public LockedMemory(Verbs verbs) {
    this.verbs = verbs;
  }

  /**
   * Sets memory aside for queue pairs that are yet to be made, or less if {@code bytes} is
   * negative.
   */
  public void setAside(long bytes) {
    long total = setAside.addAndGet(bytes);
    assert total >= 0;
  }

  void onUnlocked() {
    unlocks.incrementAndGet();
  }

  /** Returns a number that grows whenever the messenger unlocks memory. */
  long unlocks() {
    return unlocks.get();
  }

  /** Returns what may be locked for new purposes, which may be negative. It is slow. */
  long spareBytes() {
    return verbs.lockableBytes() - MARGIN_BYTES - setAside.get();
  }

  Verbs.Region registerIfSpare(Verbs.Domain domain, MemorySegment memory) throws IOException {
    if (memory.byteSize() > spareBytes()) {
      throw new TransportUnavailableException(
          "the locked-memory limit has no room for " + memory.byteSize() / 1024 + " KiB more",
          CURE);
    }
    return domain.register(memory, Verbs.Access.MEMORY_WINDOWS);
  }
}
