package org.cuttle.internal.text;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.stream.Stream;

/**
 * Writes and reads the short strings of the wire format, and makes text from a peer harmless for
 * logs and terminals. It has no state, so any thread may call it.
 */
public final class Text {
  public static final int MAX_BYTES = 255;

  private Text() {}

  /** Returns {@code text} as one line, with control and formatting characters spelled out. */
  public static String inert(String text) {
    StringBuilder out = new StringBuilder(text.length());
    text.codePoints()
        .forEach(
            c -> {
              switch (Character.getType(c)) {
                case Character.CONTROL,
                    Character.FORMAT,
                    Character.LINE_SEPARATOR,
                    Character.PARAGRAPH_SEPARATOR ->
                    out.append("\\u%04x".formatted(c));
                default -> out.appendCodePoint(c);
              }
            });
    return out.toString();
  }

  /** Returns a failure as one inert line. Its message may quote a peer, or a peer's certificate. */
  public static String describe(IOException cause) {
    return inert(requireNonNullElse(cause.getMessage(), cause.getClass().getSimpleName()));
  }

  /** Says what was thrown and where, but leaves out its message, which may quote a secret. */
  public static String withoutMessage(Throwable thrown) {
    return thrown.getClass().getName()
        + Stream.of(thrown.getStackTrace())
            .filter(frame -> !"java.base".equals(frame.getModuleName()))
            .findFirst()
            .map(frame -> " at " + frame)
            .orElse("");
  }

  /** Writes a length byte and UTF-8, cut to {@link #MAX_BYTES}. */
  public static void write(ByteBuffer out, String text) {
    byte[] bytes = text.getBytes(UTF_8);
    int length = Math.min(bytes.length, MAX_BYTES);
    out.put((byte) length).put(bytes, 0, length);
  }

  public static String read(ByteBuffer in) {
    byte[] bytes = new byte[in.get() & 0xFF];
    in.get(bytes);
    return inert(new String(bytes, UTF_8));
  }
}
