package org.cuttle.internal.runtime;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.lang.ref.SoftReference;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.worker.Ring;
import org.jspecify.annotations.Nullable;

/**
 * The entries that found a worker's ring full, in order. They are packed, so that a burst takes
 * little more than its bytes, and makes no garbage once it has been seen before. Any thread may add
 * one, and the worker runs them.
 */
final class Overflow {
  private static final int PAGE_BYTES = 64 * 1024;

  /**
   * Some entries. The pages are kept for the next burst, for as long as the heap can spare them.
   */
  private static final class Page {
    final ByteBuffer bytes = ByteBuffer.allocate(PAGE_BYTES).order(LITTLE_ENDIAN);
    final ArrayDeque<Object> objects = new ArrayDeque<>(PAGE_BYTES / 16);
  }

  private final Handoff filling;
  private final Handoff running;

  // This object's lock guards these two.
  private final ArrayDeque<Page> pages = new ArrayDeque<>();
  private SoftReference<ArrayDeque<Page>> spares = new SoftReference<>(new ArrayDeque<>());

  /** Counts an entry from before it is added until after it has run. */
  private final AtomicInteger count = new AtomicInteger();

  /** The page that the worker has taken for itself. */
  private @Nullable Page taken;

  Overflow(MessageDescriptor arrived) {
    this.filling = new Handoff(arrived);
    this.running = new Handoff(arrived);
  }

  int size() {
    return count.get();
  }

  /** Returns the slot to fill, once there is room to {@link #add} it. The caller has the lock. */
  Handoff claim() {
    if (pages.isEmpty()
        || pages.getLast().bytes.remaining() < Long.BYTES + Handoff.MAX_PACKED_BYTES) {
      Page spare = spares().pollLast();
      pages.add(spare == null ? new Page() : spare);
    }
    return filling;
  }

  /** Adds the slot that was claimed. It runs after all that is in {@code ring} now. */
  void add(Ring<?> ring) {
    count.incrementAndGet();
    Page page = pages.getLast();
    filling.moveTo(page.bytes.putLong(ring.tail()), page.objects);
  }

  /** Runs up to {@code budget} entries whose turn has come, and returns how many. */
  int drain(Ring<?> ring, int budget) {
    int ran = 0;
    try {
      for (Page page; ran < budget && (page = nextPage()) != null; ) {
        if (page.bytes.getLong(page.bytes.position()) > ring.head()) {
          break;
        }
        page.bytes.getLong();
        running.moveFrom(page.bytes, page.objects);
        ran++;
        running.run();
      }
    } finally {
      count.addAndGet(-ran);
    }
    return ran;
  }

  private @Nullable Page nextPage() {
    while (taken == null || !taken.bytes.hasRemaining()) {
      synchronized (this) {
        Page empty = taken;
        taken = pages.poll();
        if (taken != null) {
          taken.bytes.flip();
        }
        if (empty != null) {
          empty.bytes.clear();
          spares().add(empty);
        }
      }
      if (taken == null) {
        return null;
      }
    }
    return taken;
  }

  private ArrayDeque<Page> spares() {
    ArrayDeque<Page> kept = spares.get();
    if (kept == null) {
      kept = new ArrayDeque<>();
      spares = new SoftReference<>(kept);
    }
    return kept;
  }
}
