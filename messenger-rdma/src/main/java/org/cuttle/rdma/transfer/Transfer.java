package org.cuttle.rdma.transfer;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import org.cuttle.rdma.queue.WorkQueue;
import org.cuttle.rdma.region.RegistrationCache;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.BulkRegion;
import org.jspecify.annotations.Nullable;

/**
 * The state of one piece of bulk data that is being transferred, at the sending or the receiving
 * end. The object is reused for later transfers. Only its worker may use it.
 */
abstract class Transfer {
  int id;
  int length;

  /** Where the bytes are at this end. */
  long address;

  long remoteAddress;
  int remoteKey;

  /** How many bytes have had their Reads, Writes or sends posted. */
  int posted;

  /** The bulk memory that the bytes lie in, if they do. */
  @Nullable BulkRegion region;

  @Nullable MemoryWindow memoryWindow;

  /** While it is set, the transfer has a reference to the region. */
  private Verbs.@Nullable Region registration;

  /** Keeps the region registered if it can. Returns false if the answer is worth waiting for. */
  final boolean tryToHoldRegion(RegistrationCache cache) {
    if (registration == null && region != null) {
      registration = cache.acquire(region);
      if (registration == null) {
        if (cache.prepare(region)) {
          return false;
        }
        registration = cache.acquire(region);
        region = registration == null ? null : region;
      }
    }
    return true;
  }

  final boolean isRegistered() {
    return registration != null;
  }

  final Verbs.Region registration() {
    return requireNonNull(registration);
  }

  /** Returns whether the peer can no longer reach the bytes. */
  final boolean shutMemoryWindow(WorkQueue queue, MemoryWindowPool pool) throws IOException {
    if (memoryWindow != null && memoryWindow.shut(queue)) {
      pool.giveBack(memoryWindow);
      memoryWindow = null;
    }
    return memoryWindow == null;
  }

  /** Shuts the memory window when the queue pair can no longer do so. */
  final void destroyMemoryWindow() {
    if (memoryWindow != null) {
      memoryWindow.destroy();
      memoryWindow = null;
    }
  }

  /** No device can reach the bytes any more. */
  void release() {
    assert memoryWindow == null;
    if (registration != null) {
      requireNonNull(region).release();
    }
    registration = null;
    region = null;
    posted = 0;
  }
}
