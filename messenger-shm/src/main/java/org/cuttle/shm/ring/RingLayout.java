package org.cuttle.shm.ring;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;

/**
 * Where things lie in a ring's file. Each word has a cache line to itself. Positions count bytes,
 * and wrap at 2^32.
 */
public final class RingLayout {
  public static final int HEADER_BYTES = 4096;

  /** What a ring starts with, and all that most ever need. */
  public static final int SMALL_CAPACITY = 16 * 1024;

  /** What a ring has while it carries large data. */
  public static final int LARGE_CAPACITY = 256 * 1024;

  /**
   * The writer's position in the low half, and the ring's capacity in the high half, so that the
   * two change together.
   */
  static final int TAIL = 0;

  /** The reader's position. */
  static final int HEAD = 128;

  /** Not 0 while the reader wants to be woken for more bytes. */
  static final int READER_ASLEEP = 256;

  /** Not 0 while the writer wants to be woken for more room. */
  static final int WRITER_ASLEEP = 384;

  static final VarHandle WORD = MethodHandles.byteBufferViewVarHandle(long[].class, LITTLE_ENDIAN);

  private RingLayout() {}

  /**
   * Asks to be woken. The caller then looks at the ring once more, and the other end looks at the
   * flag after each change to the ring. So one of the two always sees the other.
   */
  static void raise(ByteBuffer ring, int flag) {
    WORD.setOpaque(ring, flag, 1L);
    VarHandle.fullFence();
  }

  /**
   * Returns whether the flag was raised. It writes only if so, which keeps the line in both
   * processors' caches.
   */
  static boolean lower(ByteBuffer ring, int flag) {
    boolean raised = (long) WORD.getOpaque(ring, flag) != 0;
    if (raised) {
      WORD.setOpaque(ring, flag, 0L);
    }
    return raised;
  }
}
