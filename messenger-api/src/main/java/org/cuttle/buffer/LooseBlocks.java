package org.cuttle.buffer;

import static java.lang.System.Logger.Level.WARNING;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Iterator;
import org.cuttle.transport.BulkRegion;
import org.jspecify.annotations.Nullable;

/**
 * Blocks that no slab serves. Each has an arena of its own, so it is outside the JVM's limit on
 * direct memory and is freed without the collector. A few are kept, since fresh pages cost more
 * than the copy into them. Any thread may call it.
 */
final class LooseBlocks {
  /** A multiple of every ordinary page size in use. */
  private static final int PAGE = 64 * 1024;

  private static final int MAX_IDLE_BLOCKS = 16;
  private static final long MAX_IDLE_BYTES = 256L << 20;

  private record Idle(Block block, Arena arena) {}

  private final ArrayDeque<Idle> idle = new ArrayDeque<>();
  private long idleBytes;
  private int inUse;
  private boolean closed;

  private final boolean bulk;

  LooseBlocks(boolean bulk) {
    this.bulk = bulk;
  }

  Block take(int bytes) {
    Block block = reuse(bytes);
    if (block == null) {
      Arena arena = Arena.ofShared();
      MemorySegment memory = arena.allocate(bytes, PAGE);
      block =
          new Block(
              memory.asByteBuffer(),
              b -> keep(new Idle(b, arena)),
              bulk ? new BulkRegion(memory) : null);
    }
    synchronized (this) {
      inUse++;
    }
    return block.revive();
  }

  synchronized int inUse() {
    return inUse;
  }

  synchronized void close() {
    closed = true;
    trim();
  }

  private synchronized @Nullable Block reuse(int bytes) {
    for (Iterator<Idle> each = idle.iterator(); each.hasNext(); ) {
      Block block = each.next().block();
      if (block.capacity() >= bytes && block.capacity() / 2 <= bytes) {
        each.remove();
        idleBytes -= block.capacity();
        return block;
      }
    }
    // The new one takes the place of one that did not suit, so no more are kept than were ever in
    // use at once.
    if (!idle.isEmpty()) {
      freeOldest();
    }
    return null;
  }

  private synchronized void keep(Idle released) {
    inUse--;
    idle.addFirst(released);
    idleBytes += released.block().capacity();
    trim();
  }

  private void trim() {
    while (idle.size() > (closed ? 0 : MAX_IDLE_BLOCKS) || idleBytes > MAX_IDLE_BYTES) {
      freeOldest();
    }
  }

  private void freeOldest() {
    Idle oldest = idle.removeLast();
    idleBytes -= oldest.block().capacity();
    BulkRegion region = oldest.block().region();
    if (region != null) {
      region.release();
    }
    try {
      oldest.arena().close();
    } catch (IllegalStateException e) {
      System.getLogger(LooseBlocks.class.getName())
          .log(
              WARNING,
              "A view of a closed message is still in an I/O call; its memory is leaked",
              e);
    }
  }
}
