package org.cuttle.internal.buffer;

/**
 * The sizes that blocks come in. Up to 4 KiB they are the multiples of 512 bytes. Above that, each
 * doubling is divided into eight equal steps (4.5 KiB, 5 KiB and so on up to 8 KiB, then 9 KiB), so
 * that rounding a large request up wastes at most an eighth. Bulk blocks have classes of their own.
 * It has no state.
 */
final class SizeClass {
  static final int UNIT_BYTES = 512;
  static final int PAGE_BYTES = 4096;

  private static final int STEPS = 8;

  /** Enough for blocks of 1 GiB. */
  private static final int SIZES = 19 * STEPS;

  static final int COUNT = 2 * SIZES;

  private SizeClass() {}

  static int of(int bytes) {
    int units = Math.max(0, bytes - 1) / UNIT_BYTES;
    int shift = Math.max(0, 28 - Integer.numberOfLeadingZeros(units));
    return shift * STEPS + (units >> shift);
  }

  static int ofBulk(int bytes) {
    return SIZES + of(Math.max(1, Math.ceilDiv(bytes, PAGE_BYTES)) * PAGE_BYTES);
  }

  static boolean isBulk(int sizeClass) {
    return sizeClass >= SIZES;
  }

  static int bytes(int sizeClass) {
    int index = sizeClass % SIZES;
    int shift = Math.max(0, index / STEPS - 1);
    return ((index - shift * STEPS + 1) << shift) * UNIT_BYTES;
  }
}
