package org.cuttle.shm.ring;

import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;

/**
 * Where things lie in a ring's file. The ring holds <i>records</i>: a word that gives a length, and
 * then that many bytes. The reader polls the word of the next record, so the cache line that tells
 * it of a message also brings it the start of that message.
 */
public final class RingLayout {
  public static final int HEADER_BYTES = 4096;

  /** What a ring starts with, and all that most ever need. */
  public static final int SMALL_CAPACITY = 16 * 1024;

  /** What a ring has while it carries large data. */
  public static final int LARGE_CAPACITY = 256 * 1024;

  /** A record's word has its length in the low half, and the ring's capacity in the high half. */
  static final int WORD_BYTES = Long.BYTES;

  /**
   * Where the word of a link's first record lies. That record is the greeting or its refusal, and
   * every release puts its word here, so that any two releases can say why they differ.
   */
  static final int FIRST_WORD = 0;

  /**
   * The offset of the word in which the reader publishes its position, which is that of the first
   * record that it has not finished.
   */
  static final int HEAD = 128;

  /** The offset of a flag that is not 0 while the reader wants to be woken for more bytes. */
  static final int READER_ASLEEP = 256;

  /** The offset of a flag that is not 0 while the writer wants to be woken for more room. */
  static final int WRITER_ASLEEP = 384;

  /**
   * The offset of a flag that is not 0 once the writer has taken back all the memory it granted.
   */
  static final int GRANTS_ENDED = 512;

  private RingLayout() {}

  /**
   * Reads a word that the other end writes, and so sees all that it wrote before. A word is
   * aligned, and then a plain access with a fence does what a VarHandle would, at a quarter of the
   * cost.
   */
  static long acquire(ByteBuffer ring, int word) {
    long value = ring.getLong(word);
    VarHandle.acquireFence();
    return value;
  }

  /** Writes a word, after all that this end has written or read before. */
  static void release(ByteBuffer ring, int word, long value) {
    VarHandle.releaseFence();
    ring.putLong(word, value);
  }

  /** Returns where a record's bytes start. */
  static int bytesOf(int record) {
    return Math.max(record + WORD_BYTES, HEADER_BYTES);
  }

  /** Returns where the record lies that follows bytes which end at {@code end}. */
  static int recordAfter(int end) {
    return (end + WORD_BYTES - 1) & -WORD_BYTES;
  }

  /**
   * Asks to be woken. The caller then looks at the ring once more, and the other end looks at the
   * flag after each change to the ring. So one of the two always sees the other.
   */
  static void raise(ByteBuffer ring, int flag) {
    ring.putLong(flag, 1);
    VarHandle.fullFence();
  }

  /**
   * Returns whether the other end must be woken for a change that this end has just made to the
   * ring. It writes only if so, which keeps the flag's line in both processors' caches.
   */
  static boolean lower(ByteBuffer ring, int flag) {
    VarHandle.fullFence();
    boolean raised = ring.getLong(flag) != 0;
    if (raised) {
      ring.putLong(flag, 0);
    }
    return raised;
  }
}
