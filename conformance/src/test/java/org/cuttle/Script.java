package org.cuttle;

import java.nio.ByteBuffer;

/** A fuzzer's bytes, read as a list of choices. Past its end every choice is 0. */
final class Script {
  private final ByteBuffer bytes;

  Script(byte[] input) {
    bytes = ByteBuffer.wrap(input);
  }

  boolean hasMore() {
    return bytes.hasRemaining();
  }

  int next() {
    return hasMore() ? bytes.get() & 0xFF : 0;
  }

  /** Returns a number near a power of two, or its negative: where limits lie. */
  long edgy() {
    int shape = next();
    long number = ((long) next() << (shape & 0x3F)) + (byte) next();
    return shape >= 0xC0 ? -number : number;
  }

  byte[] take(int most) {
    byte[] taken = new byte[Math.min(most, bytes.remaining())];
    bytes.get(taken);
    return taken;
  }

  byte[] rest() {
    return take(Integer.MAX_VALUE);
  }
}
