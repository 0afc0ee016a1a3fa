package org.cuttle.bench;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.SplittableRandom;

/** An echo load: so many messages of one size in flight on one connection. */
record Work(int size, int window) {
  static final List<Work> USUAL =
      List.of(new Work(64, 1), new Work(64, 256), new Work(4096, 32), new Work(1 << 20, 4));

  static Work parse(String text) {
    int cross = text.indexOf('x');
    return new Work(
        Integer.parseInt(text.substring(0, Math.max(0, cross))),
        Integer.parseInt(text.substring(cross + 1)));
  }

  ByteBuffer newPayload() {
    byte[] bytes = new byte[size];
    new SplittableRandom(1).nextBytes(bytes);
    return ByteBuffer.allocateDirect(size).put(0, bytes);
  }

  @Override
  public String toString() {
    return size + "x" + window;
  }
}
