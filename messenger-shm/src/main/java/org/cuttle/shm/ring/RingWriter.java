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
 * The writing end of a ring. It keeps its own position, and checks the one word that it takes from
 * the reader. One thread may use it.
 */
public final class RingWriter {
  private final ByteBuffer ring;
  private int capacity = RingLayout.SMALL_CAPACITY;
  private int tail;

  /**
   * The reader's position when it was last looked at. Looking costs a cache miss, so that waits
   * until the room has run out.
   */
  private int head;

  public RingWriter(ByteBuffer ring) {
    this.ring = ring;
  }

  public int capacity() {
    return capacity;
  }

  /**
   * The ring must be empty, so that no byte is ever read under another capacity than it was
   * written.
   */
  public void setCapacity(int bytes) {
    assert head == tail && Integer.bitCount(bytes) == 1;
    capacity = bytes;
  }

  /** Returns how many bytes the reader has yet to take. */
  public int unread() throws IOException {
    int seen = (int) (long) WORD.getAcquire(ring, HEAD);
    if (Integer.compareUnsigned(tail - seen, tail - head) > 0) {
      throw new IOException("its position in shared memory is impossible");
    }
    head = seen;
    return tail - head;
  }

  /**
   * Copies as many bytes as fit, and returns how many. The reader sees them after {@link #publish}.
   */
  public int write(ByteBuffer source, int offset, int length) throws IOException {
    int room = capacity - (tail - head);
    int count = Math.min(length, room >= length ? room : capacity - unread());
    int at = tail & (capacity - 1);
    int first = Math.min(count, capacity - at);
    ring.put(HEADER_BYTES + at, source, offset, first);
    if (first < count) {
      ring.put(HEADER_BYTES, source, offset + first, count - first);
    }
    tail += count;
    return count;
  }

  /** Returns whether the reader must be woken. */
  public boolean publish() {
    WORD.setRelease(ring, TAIL, (long) capacity << Integer.SIZE | Integer.toUnsignedLong(tail));
    VarHandle.fullFence();
    return RingLayout.lower(ring, READER_ASLEEP);
  }

  /** Asks to be woken when the reader has taken something. Look at {@link #unread} afterwards. */
  public void requestWakeUp() {
    RingLayout.raise(ring, WRITER_ASLEEP);
  }
}
