package org.cuttle.bench;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.SplittableRandom;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** An echo load: so many messages of one size in flight on one connection. */
record Work(int size, int window, boolean tls) {
  static final List<Work> USUAL =
      Stream.of("64x1", "64x256", "4096x32", "1048576x4").map(Work::parse).toList();

  private static final String TLS = "tls:";

  static Work parse(String text) {
    Matcher parts = Pattern.compile("(" + TLS + ")?(\\d{1,9})x(\\d{1,9})").matcher(text);
    if (!parts.matches()) {
      throw new IllegalArgumentException("'" + text + "' is not work. Write it as 64x256.");
    }
    return new Work(
        Integer.parseInt(parts.group(2)), Integer.parseInt(parts.group(3)), parts.group(1) != null);
  }

  Work withTls() {
    return new Work(size, window, true);
  }

  ByteBuffer newPayload() {
    byte[] bytes = new byte[size];
    new SplittableRandom(1).nextBytes(bytes);
    return ByteBuffer.allocateDirect(size).put(0, bytes);
  }

  @Override
  public String toString() {
    return (tls ? TLS : "") + size + "x" + window;
  }
}
