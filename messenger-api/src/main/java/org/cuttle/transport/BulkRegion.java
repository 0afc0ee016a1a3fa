package org.cuttle.transport;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.cuttle.internal.buffer.RefCount;

/**
 * Long-lived memory that holds nothing but messages' data. A transport may register it with a
 * device, and give a peer access to parts of it. A region has a reference count, and <i>ends</i>
 * when its last reference is released. Any thread may call it.
 */
public final class BulkRegion {
  private final MemorySegment memory;
  private final RefCount references = new RefCount(1);
  private final Queue<Runnable> endings = new ConcurrentLinkedQueue<>();

  /** Makes a region with one reference, which is its owner's. */
  public BulkRegion(MemorySegment memory) {
    this.memory = memory;
  }

  /**
   * Makes a region whose end frees its memory, by closing {@code arena}. Closing a shared arena
   * waits for every thread of the JVM, so the arena is closed on a new virtual thread.
   */
  public static BulkRegion owning(MemorySegment memory, Arena arena) {
    BulkRegion region = new BulkRegion(memory);
    region.onEnd(() -> Thread.startVirtualThread(arena::close));
    return region;
  }

  /** Returns the memory. */
  public MemorySegment memory() {
    return memory;
  }

  /** Returns whether a range lies wholly inside it. */
  public boolean contains(long address, int length) {
    return address >= memory.address() && address + length <= memory.address() + memory.byteSize();
  }

  /** Adds a reference, for the length of a transfer. Returns false if the region has ended. */
  public boolean tryRetain() {
    return references.tryRetain();
  }

  /** Drops a reference. The last one ends the region. */
  public void release() {
    if (references.release()) {
      endings.forEach(Runnable::run);
    }
  }

  /** Runs {@code ending} when the region ends. The caller must have a reference. */
  public void onEnd(Runnable ending) {
    endings.add(ending);
  }
}
