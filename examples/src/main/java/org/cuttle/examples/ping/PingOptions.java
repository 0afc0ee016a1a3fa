package org.cuttle.examples.ping;

import org.cuttle.examples.options.Size;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** What to send, and how to report it. */
public final class PingOptions {
  enum Kind {
    LOSSY,
    LOSSLESS
  }

  private static final int MAX_IN_FLIGHT = 1 << 20;
  private static final int MAX_SIZE = 64 << 20;

  @Option(
      names = "--size",
      converter = Size.class,
      paramLabel = "SIZE",
      description = "Bytes in each message, such as 64, 4k, 4KiB or 1M. Default: 64.")
  int size = 64;

  @Option(names = "--window", paramLabel = "N", description = "Messages in flight. Default: 1.")
  int window = 1;

  @Option(names = "--count", paramLabel = "N", description = "Sends exactly this many messages.")
  @Nullable Long count;

  @Option(
      names = "--seconds",
      paramLabel = "N",
      description = "Measures for this long, after a warm-up. Default: 3.")
  @Nullable Double seconds;

  @Option(
      names = "--no-verify",
      description = "Skips the payload comparison. Frame checksums are always checked.")
  boolean noVerify;

  @Option(
      names = "--policy",
      paramLabel = "POLICY",
      description = "lossy or lossless. Default: lossy.")
  Kind policy = Kind.LOSSY;

  @Option(names = "--json", description = "Prints the result as one JSON object.")
  boolean json;

  public void check() {
    require(window >= 1 && window <= MAX_IN_FLIGHT, "--window must be from 1 to " + MAX_IN_FLIGHT);
    require(size <= MAX_SIZE, "--size must be at most " + Size.format(MAX_SIZE));
    require(count == null || seconds == null, "Give --count or --seconds, not both");
    require(count == null || count > 0, "--count must be at least 1");
    require(seconds == null || (seconds > 0 && seconds < 1e9), "--seconds must be more than 0");
  }

  private static void require(boolean condition, String otherwise) {
    if (!condition) {
      throw new IllegalArgumentException(otherwise);
    }
  }
}
