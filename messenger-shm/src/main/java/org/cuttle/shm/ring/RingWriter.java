package org.cuttle.shm.ring;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.cuttle.shm.ring.RingLayout.FIRST_WORD;
import static org.cuttle.shm.ring.RingLayout.GRANTS_ENDED;
import static org.cuttle.shm.ring.RingLayout.HEAD;
import static org.cuttle.shm.ring.RingLayout.HEADER_BYTES;
import static org.cuttle.shm.ring.RingLayout.READER_ASLEEP;
import static org.cuttle.shm.ring.RingLayout.WORD_BYTES;
import static org.cuttle.shm.ring.RingLayout.WRITER_ASLEEP;

import java.io.IOException;
import java.nio.ByteBuffer;

/**
 * The writing end of a ring. The only value that it takes from the reader is the reader's position,
 * and it writes only within its own capacity whatever that position is. One thread may use it.
 *
 * <p>The word at the tail is always 0. It is cleared before the record in front of it is published,
 * so the reader never mistakes bytes from an earlier lap for a record.
 */
public final class RingWriter {
  /**
   * A write is split at the end of the ring only if this much fits there. Otherwise all of it goes
   * to the start, so that a small frame arrives in one piece.
   */
  private static final int MIN_SPLIT_BYTES = 1024;

  private final ByteBuffer ring;
  private int capacity = RingLayout.SMALL_CAPACITY;

  /** Where the next record goes, and where its next byte does. */
  private int tail = FIRST_WORD;

  private int at;

  /**
   * The reader's position when it was last looked at. Looking costs a cache miss, so that waits
   * until the room has run out.
   */
  private int head = FIRST_WORD;

  public RingWriter(ByteBuffer ring) {
    this.ring = ring.order(LITTLE_ENDIAN);
  }

  public int capacity() {
    return capacity;
  }

  /** Starts to use the capacity of a large ring. The file must have been grown to that size. */
  public void grow() {
    capacity = RingLayout.LARGE_CAPACITY;
  }

  /**
   * Keeps new records within a small ring. Returns whether the reader is within it too, so that the
   * file can be cut short. Call {@link #mustWakeReader} afterwards.
   */
  public boolean shrink() throws IOException {
    capacity = RingLayout.SMALL_CAPACITY;
    var _ = unread();
    if (head == tail && tail >= HEADER_BYTES + capacity) {
      wrap();
    }
    return head <= tail && tail < HEADER_BYTES + capacity;
  }

  /** Returns about how much of the ring the reader has yet to release. */
  public int unread() throws IOException {
    long seen = RingLayout.acquire(ring, HEAD);
    if (seen < 0 || seen >= ring.capacity()) {
      throw new IOException("its position in shared memory is impossible");
    }
    head = (int) seen;
    return head <= tail ? tail - head : capacity - (Math.min(head, HEADER_BYTES + capacity) - tail);
  }

  /**
   * Begins a record, and returns how many of the {@code wanted} bytes it can hold. Unless that is
   * 0, the caller must {@link #put} that many and then {@link #publish} them.
   */
  public int begin(int wanted) throws IOException {
    if (roomAt(tail) < wanted) {
      var _ = unread();
      int least = Math.min(wanted, MIN_SPLIT_BYTES);
      if (head <= tail && roomAt(tail) < least && head > HEADER_BYTES) {
        if (roomAt(HEADER_BYTES) < least) {
          return 0;
        }
        wrap();
      }
    }
    at = RingLayout.bytesOf(tail);
    return Math.clamp(roomAt(tail), 0, wanted);
  }

  public void put(ByteBuffer source, int offset, int length) {
    ring.put(at, source, offset, length);
    at += length;
  }

  /** Shows the record to the reader. Call {@link #mustWakeReader} afterwards. */
  public void publish() {
    publish(at - RingLayout.bytesOf(tail), RingLayout.recordAfter(at));
  }

  public boolean mustWakeReader() {
    return RingLayout.lower(ring, READER_ASLEEP);
  }

  /**
   * Asks to be woken when the reader has released something. Look at {@link #unread} afterwards.
   */
  public void requestWakeUp() {
    RingLayout.raise(ring, WRITER_ASLEEP);
  }

  /** Tells the reader that nothing it copies from now on was granted to it. */
  public void endGrants() {
    RingLayout.raise(ring, GRANTS_ENDED);
  }

  /** Returns the most bytes that a record there can have, with room for the word that follows. */
  private int roomAt(int record) {
    int end = HEADER_BYTES + capacity;
    int limit = head > record ? Math.min(head & -WORD_BYTES, end) : end;
    return limit - WORD_BYTES - RingLayout.bytesOf(record);
  }

  /** An empty record sends the reader back to the ring's start. */
  private void wrap() {
    publish(0, HEADER_BYTES);
  }

  private void publish(int length, int next) {
    ring.putLong(next, 0);
    RingLayout.release(ring, tail, (long) capacity << Integer.SIZE | length);
    tail = next;
  }
}
