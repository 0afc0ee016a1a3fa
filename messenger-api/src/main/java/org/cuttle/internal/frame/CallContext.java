package org.cuttle.internal.frame;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Encodes and decodes a message's context, which is a map of named values at the start of the
 * message's front. The encoding starts with its own total length, in 2 bytes. Each name and each
 * value follows as a length of 2 bytes and that many bytes of UTF-8. Any thread may call these
 * methods.
 */
public final class CallContext {
  public static final int MAX_BYTES = 2048;

  private CallContext() {}

  /** Encodes the values, and throws if they are too long. */
  public static byte[] encode(Map<String, String> values) {
    List<byte[]> texts =
        values.entrySet().stream()
            .flatMap(each -> Stream.of(each.getKey(), each.getValue()))
            .map(text -> text.getBytes(UTF_8))
            .toList();
    long bytes =
        Short.BYTES + texts.stream().mapToLong(text -> Short.BYTES + (long) text.length).sum();
    if (bytes > MAX_BYTES) {
      throw new IllegalArgumentException(
          "A context may take "
              + MAX_BYTES
              + " bytes, not "
              + bytes
              + ". Put more than that in the front.");
    }
    ByteBuffer out = ByteBuffer.allocate((int) bytes).order(LITTLE_ENDIAN).putShort((short) bytes);
    texts.forEach(text -> out.putShort((short) text.length).put(text));
    return out.array();
  }

  /**
   * Returns how much of a front is the context. It is never more than there is, whatever a peer has
   * sent.
   */
  public static int lengthOf(ByteBuffer bytes, int frontAt, int frontLength) {
    return frontLength < Short.BYTES ? frontLength : Math.min(frontLength, bytes.getChar(frontAt));
  }

  /** Returns whether a peer's front starts with a whole context. It makes no garbage. */
  public static boolean isWellFormed(ByteBuffer bytes, int frontAt, int frontLength) {
    if (frontLength < Short.BYTES || bytes.getChar(frontAt) > Math.min(frontLength, MAX_BYTES)) {
      return false;
    }
    int end = frontAt + bytes.getChar(frontAt);
    int at = frontAt + Short.BYTES;
    int texts = 0;
    for (; at + Short.BYTES <= end; texts++) {
      at += Short.BYTES + bytes.getChar(at);
    }
    return at == end && texts % 2 == 0;
  }

  /** Reads a context that is well formed. */
  public static Map<String, String> decode(ByteBuffer bytes, int frontAt) {
    ByteBuffer in =
        bytes.slice(frontAt, bytes.getChar(frontAt)).order(LITTLE_ENDIAN).position(Short.BYTES);
    Map<String, String> values = new LinkedHashMap<>();
    while (in.hasRemaining()) {
      values.put(readText(in), readText(in));
    }
    return Collections.unmodifiableMap(values);
  }

  private static String readText(ByteBuffer in) {
    byte[] text = new byte[in.getChar()];
    in.get(text);
    return new String(text, UTF_8);
  }
}
