package org.cuttle.examples.ping;

import java.util.Arrays;
import java.util.SplittableRandom;
import org.cuttle.Envelope;
import org.cuttle.Payload;

/**
 * Makes the payload of each numbered message. The bytes are random, and are shifted by the
 * message's number so that messages differ. Only one thread may use it.
 */
final class Payloads {
  private static final int SHIFTS = 4093;
  private static final int STEP = 32 * 1024;

  private final int size;
  private final byte[] noise;
  private final byte[] scratch = new byte[STEP];

  Payloads(int size) {
    this.size = size;
    this.noise = new byte[size + SHIFTS];
    new SplittableRandom(size).nextBytes(noise);
  }

  /** The message's type carries its number, so that an empty payload has one too. */
  Envelope fill(Envelope envelope, long number) {
    return envelope.type((int) number).data(noise, shift(number), size);
  }

  boolean matches(Payload echo, long number) {
    for (int at = 0; at < size; at += STEP) {
      int length = Math.min(STEP, size - at);
      int from = shift(number) + at;
      echo.get(at, scratch, 0, length);
      if (!Arrays.equals(scratch, 0, length, noise, from, from + length)) {
        return false;
      }
    }
    return true;
  }

  private static int shift(long number) {
    return Math.floorMod(number, SHIFTS);
  }
}
