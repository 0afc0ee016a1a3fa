package org.cuttle.bench.echo;

import java.nio.ByteBuffer;
import java.util.Locale;
import java.util.Objects;
import java.util.SplittableRandom;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * An echo load. {@code 64x256} means messages of 64 bytes, with 256 of them in flight on each
 * connection. Words may follow, as in {@code 64x1/1000-connections} or {@code 64x256/requests/tls}.
 *
 * @param window how many messages are in flight on each connection. It is not a flow-control window
 * @param cold whether it is measured a few seconds after its processes start, and not once they are
 *     warm
 */
public record Work(int size, int window, int connections, Style style, boolean tls, boolean cold) {
  enum Style {
    /** Each echo is answered with the next message, on the thread that received it. */
    INLINE,
    /** A thread of the application's sends. */
    THREADS,
    /** That thread makes requests, and each has a future. */
    REQUESTS,
    /** Messages are due at a fixed rate, whatever has come back. */
    PACED,
    /** One message is in flight in all, and each goes on the next connection. */
    TURNS,
    /**
     * One virtual thread for each message in flight makes blocking calls, to handlers on virtual
     * threads.
     */
    CALLS,
    /**
     * The thread at each end drives its own I/O, and each reply's callback makes the next request.
     */
    POLLED
  }

  private static final Pattern FORM =
      Pattern.compile(
          "(\\d{1,9})x(\\d{1,9})(?:/(\\d{1,5})-connections)?(?:/(threads|requests|paced|turns|calls|polled))?(/tls)?(/cold)?");

  public static Work parse(String text) {
    Matcher parts = FORM.matcher(text);
    if (!parts.matches()) {
      throw new IllegalArgumentException(
          "'"
              + text
              + "' is not work. Write it as 64x256, 64x1/1000-connections or 64x256/requests/tls.");
    }
    return new Work(
        Integer.parseInt(parts.group(1)),
        Integer.parseInt(parts.group(2)),
        Integer.parseInt(Objects.requireNonNullElse(parts.group(3), "1")),
        Style.valueOf(
            Objects.requireNonNullElse(parts.group(4), "inline").toUpperCase(Locale.ROOT)),
        parts.group(5) != null,
        parts.group(6) != null);
  }

  /** Returns whether it is one connection with nothing special, which every contender can do. */
  boolean isPlain() {
    return connections == 1 && style == Style.INLINE && !tls;
  }

  boolean isPaced() {
    return style == Style.PACED;
  }

  boolean isOneAtATime() {
    return style == Style.TURNS || (window == 1 && connections == 1 && style != Style.CALLS);
  }

  /**
   * Returns whether each echo is answered with the next message, on the thread that received it.
   */
  boolean isSelfClocked() {
    return style == Style.INLINE || style == Style.TURNS || style == Style.POLLED;
  }

  /** Returns how many messages a connection starts with. */
  int opening(int connection) {
    return style == Style.TURNS ? (connection == 0 ? 1 : 0) : isSelfClocked() ? window : 0;
  }

  ByteBuffer newPayload() {
    byte[] bytes = new byte[size];
    new SplittableRandom(1).nextBytes(bytes);
    return ByteBuffer.allocateDirect(size).put(0, bytes);
  }

  @Override
  public String toString() {
    return size
        + "x"
        + window
        + (connections == 1 ? "" : "/" + connections + "-connections")
        + (style == Style.INLINE ? "" : "/" + style.name().toLowerCase(Locale.ROOT))
        + (tls ? "/tls" : "")
        + (cold ? "/cold" : "");
  }
}
