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
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;

/**
 * The reading end of a ring. The writer can change any byte at any moment. So the reader takes each
 * record's word once and checks it, and only ever copies the record's bytes out, to be checked and
 * used in that copy. One thread may use it.
 */
public final class RingReader {
  private final ByteBuffer ring;

  /** The first record that has not been read to its end. */
  private int head = FIRST_WORD;

  /** The part of that record that is left to read. It is empty until the record has come. */
  private int at;

  private int end;

  /** How much has been read since the writer was last told. */
  private int unreleasedBytes;

  public RingReader(ByteBuffer ring) {
    this.ring = ring.order(LITTLE_ENDIAN);
  }

  /** Returns how many bytes of the current record are left, or else how many the next one has. */
  public int available() throws IOException {
    if (at < end) {
      return end - at;
    }
    long word = RingLayout.acquire(ring, head);
    if (word != 0 && (int) word == 0) {
      head = HEADER_BYTES; // An empty record says that the next one is at the ring's start.
      unreleasedBytes = Math.max(unreleasedBytes, WORD_BYTES);
      word = RingLayout.acquire(ring, head);
    }
    if (word == 0) {
      return 0;
    }
    int length = (int) word;
    int start = RingLayout.bytesOf(head);
    if (length <= 0 || length > ring.capacity() - WORD_BYTES - start) {
      throw new IOException("its record in shared memory has an impossible length");
    }
    at = start;
    end = start + length;
    return length;
  }

  /** Takes bytes that are {@link #available}. */
  public void read(ByteBuffer target, int offset, int length) {
    target.put(offset, ring, at, length);
    at += length;
    if (at == end) {
      int next = RingLayout.recordAfter(end);
      unreleasedBytes += next - head;
      head = next;
    }
  }

  /** Returns how much room {@link #release} would give back. */
  public int unreleasedBytes() {
    return unreleasedBytes;
  }

  /** Gives the writer the room of the records that were read. Returns whether it must be woken. */
  public boolean release() {
    unreleasedBytes = 0;
    RingLayout.release(ring, HEAD, head);
    return RingLayout.lower(ring, WRITER_ASLEEP);
  }

  /** Returns whether what this end has copied so far, from granted memory, was still granted. */
  public boolean areGrantsGood() {
    VarHandle.acquireFence();
    return ring.getLong(GRANTS_ENDED) == 0;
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
