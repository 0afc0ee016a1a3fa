package org.cuttle;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.nio.ByteBuffer;
import java.util.SplittableRandom;

/** The data of generated services' messages: slices of one random buffer, chosen by a key. */
final class Noise {
  private static final int OFFSETS = 4093;
  private static final int SAMPLES = 8;
  private static final ByteBuffer BYTES = fill();

  private Noise() {}

  static ByteBuffer slice(int key, int length) {
    return BYTES.slice(key % OFFSETS, length);
  }

  /** Compares the length, the first and the last byte, and a few between them. */
  static boolean matches(Payload data, int key, int length) {
    boolean same = data.length() == length;
    for (long i = 0; same && length > 0 && i <= SAMPLES; i++) {
      int at = (int) ((length - 1) * i / SAMPLES);
      same = data.getByte(at) == BYTES.get(key % OFFSETS + at);
    }
    return same;
  }

  private static ByteBuffer fill() {
    byte[] bytes = new byte[Scenario.MAX_MESSAGE_BYTES + OFFSETS];
    new SplittableRandom(0).nextBytes(bytes);
    return ByteBuffer.wrap(bytes).order(LITTLE_ENDIAN);
  }
}
