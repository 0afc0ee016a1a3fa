package org.cuttle.shm.ring;

import static org.cuttle.shm.ring.RingLayout.HEAD;
import static org.cuttle.shm.ring.RingLayout.HEADER_BYTES;
import static org.cuttle.shm.ring.RingLayout.READER_ASLEEP;
import static org.cuttle.shm.ring.RingLayout.TAIL;
import static org.cuttle.shm.ring.RingLayout.WORD;
import static org.cuttle.shm.ring.RingLayout.WRITER_ASLEEP;

import java.io.IOException;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;

/**
 * The reading end of a ring. The writer can change any byte at any moment, so this only ever copies
 * bytes out, and each is checked and used in that copy. One thread may use it.
 */
public final class RingReader {
  private final ByteBuffer ring;
  private int capacity;
  private int head;

  public RingReader(ByteBuffer ring) {
    this.ring = ring;
  }

  /** Returns how many bytes can be read. */
  public int available() throws IOException {
    long word = (long) WORD.getAcquire(ring, TAIL);
    int count = (int) word - head;
    if (count == 0) {
      return 0;
    }
    capacity = (int) (word >>> Integer.SIZE);
    if (count < 0
        || count > capacity
        || capacity > ring.capacity() - HEADER_BYTES
        || Integer.bitCount(capacity) != 1) {
      throw new IOException("its position in shared memory is impossible");
    }
    return count;
  }

  /** Takes bytes that are {@link #available}. Returns whether the writer must be woken. */
  public boolean read(ByteBuffer target, int offset, int length) {
    int at = head & (capacity - 1);
    int first = Math.min(length, capacity - at);
    target.put(offset, ring, HEADER_BYTES + at, first);
    if (first < length) {
      target.put(offset + first, ring, HEADER_BYTES, length - first);
    }
    head += length;
    WORD.setRelease(ring, HEAD, Integer.toUnsignedLong(head));
    VarHandle.fullFence();
    return RingLayout.lower(ring, WRITER_ASLEEP);
  }

  /** Asks to be woken when more is written. Look at {@link #available} afterwards. */
  public void requestWakeUp() {
    RingLayout.raise(ring, READER_ASLEEP);
  }

  /** Saves the writer the system call of a wake-up that is no longer needed. */
  public void cancelWakeUp() {
    var _ = RingLayout.lower(ring, READER_ASLEEP);
  }
}
