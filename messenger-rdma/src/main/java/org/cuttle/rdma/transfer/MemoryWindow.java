package org.cuttle.rdma.transfer;

import static java.util.Objects.requireNonNull;

import org.cuttle.rdma.queue.Operation;
import org.cuttle.rdma.queue.WorkQueue;
import org.cuttle.rdma.region.DeviceRegistration;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.BulkRegion;
import org.jspecify.annotations.Nullable;

/**
 * One direction's hold on bulk memory during a transfer: the registration, and the memory window
 * through which the peer may reach it. Only its worker may use it.
 */
final class MemoryWindow {
  private final DeviceRegistration device;
  private final WorkQueue queue;
  private Verbs.@Nullable Window window;
  private @Nullable BulkRegion region;
  private Verbs.@Nullable Region registered;
  private int key;

  MemoryWindow(DeviceRegistration device, WorkQueue queue) {
    this.device = device;
    this.queue = queue;
  }

  /** Keeps {@code wanted} registered until {@link #letGo}. Returns false if it cannot be. */
  boolean hold(@Nullable BulkRegion wanted) {
    registered = wanted == null ? null : device.bulk().acquire(wanted);
    region = registered == null ? null : wanted;
    return registered != null;
  }

  int localKey() {
    return requireNonNull(registered).localKey();
  }

  /** Returns whether there is a window to open. It is made when it is first needed. */
  boolean hasWindow() {
    if (window == null) {
      window = device.domain().createWindow();
      key = window == null ? 0 : window.firstKey();
    }
    return window != null;
  }

  /** Takes a slot to open the window, and returns its key. The low byte differs each time. */
  int open(long address, int length, int access) {
    key = (key & ~0xFF) | ((key + 1) & 0xFF);
    queue
        .begin(Operation.BIND)
        .setBinding(
            requireNonNull(window), key, requireNonNull(registered), address, length, access);
    return key;
  }

  /** Takes a slot to shut the window. It is shut once the position returned has completed. */
  int shut() {
    requireNonNull(window).noteKey(key);
    queue.begin(Operation.INVALIDATE).setInvalidatedKey(key);
    return queue.signal();
  }

  /** Shuts the window at once and for good, when the queue pair can no longer do so. */
  void destroyWindow() {
    if (window != null) {
      window.destroy();
      window = null;
    }
  }

  void letGo() {
    if (region != null) {
      region.release();
      region = null;
      registered = null;
    }
  }
}
