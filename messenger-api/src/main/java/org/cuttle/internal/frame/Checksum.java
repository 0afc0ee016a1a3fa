package org.cuttle.internal.frame;

import java.nio.ByteBuffer;
import java.util.zip.CRC32C;
import org.cuttle.internal.buffer.Block;

/**
 * Computes CRC32C checksums without making garbage. Each instance belongs to one worker, and only
 * that worker may use it. Any thread may call the static methods.
 */
public final class Checksum {
  /** CRC32C's polynomial, with its constant term in the highest bit. */
  private static final int POLYNOMIAL = 0x82F63B78;

  /** Entry <i>n</i> is the factor by which 2 to the <i>n</i> further bytes multiply a checksum. */
  private static final int[] POWERS = powers();

  private final CRC32C crc = new CRC32C();

  /** Returns the checksum of a range of {@code view}, whose position and limit it resets. */
  public int of(ByteBuffer view, int offset, int length) {
    if (length == 0) {
      return 0;
    }
    crc.reset();
    return extend(crc, view, offset, length);
  }

  /** Feeds a range of {@code view} to {@code running}, and returns the checksum so far. */
  private static int extend(CRC32C running, ByteBuffer view, int offset, int length) {
    running.update(view.limit(offset + length).position(offset));
    view.clear();
    return (int) running.getValue();
  }

  /**
   * As {@link #extend(CRC32C, ByteBuffer, int, int)}, for a range of a block, which may span
   * several parts. It reads them through the views that belong to this object's worker.
   */
  public int extend(CRC32C running, Block block, int offset, int length) {
    for (int at = offset, step; at < offset + length; at += step) {
      step = Math.min(offset + length - at, block.contiguousBytes(at));
      extend(running, block.partAt(at).view(this).clear(), block.offsetInPart(at), step);
    }
    return (int) running.getValue();
  }

  /** Returns the checksum of a range of a block. Any thread may call it, and it makes garbage. */
  public static int of(Block block, int offset, int length) {
    CRC32C running = new CRC32C();
    for (int at = offset, step; at < offset + length; at += step) {
      step = Math.min(offset + length - at, block.contiguousBytes(at));
      running.update(block.slice(at, step));
    }
    return (int) running.getValue();
  }

  /**
   * Returns what some bytes with this checksum add to the checksum of a longer run, in which {@code
   * bytes} more follow them. The checksum of the whole run is the XOR of its pieces' terms, in any
   * order. A CRC is a remainder of polynomials, and each byte that follows multiplies it by x to
   * the 8th.
   */
  public static int followedBy(int checksum, int bytes) {
    int term = checksum;
    for (int left = bytes; left != 0; left &= left - 1) {
      term = multiply(term, POWERS[Integer.numberOfTrailingZeros(left)]);
    }
    return term;
  }

  private static int[] powers() {
    int[] powers = new int[Integer.SIZE];
    powers[0] = Integer.MIN_VALUE >>> Byte.SIZE;
    for (int i = 1; i < powers.length; i++) {
      powers[i] = multiply(powers[i - 1], powers[i - 1]);
    }
    return powers;
  }

  /** Multiplies two remainders. The highest bit of each is its constant term. */
  private static int multiply(int a, int b) {
    int product = 0;
    for (int left = a, shifted = b; left != 0; left <<= 1) {
      product ^= shifted & (left >> 31);
      shifted = (shifted >>> 1) ^ (POLYNOMIAL & -(shifted & 1));
    }
    return product;
  }
}
