package org.cuttle.examples.fabric;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Runs one of perftest's programs, which measure what a device can do with no library in the way.
 */
public record Perftest(Program program, int size, int count) {

  public enum Program {
    /** The typical microseconds one way. */
    IB_SEND_LAT,
    /** These three give millions of messages a second. */
    IB_SEND_BW,
    IB_READ_BW,
    IB_WRITE_BW;

    String command() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  private static final int RESULT_COLUMN = 4;
  private static final int MAX_TRIES = 20;
  private static final Duration PAUSE = Duration.ofMillis(500);
  private static final Duration MAX_RUN = Duration.ofMinutes(5);

  /** Starts the end that waits. The caller destroys it. */
  public Process serve() throws IOException {
    return new ProcessBuilder(command().toList())
        .redirectErrorStream(true)
        .redirectOutput(ProcessBuilder.Redirect.DISCARD)
        .start();
  }

  /**
   * Runs the end that dials, and returns its result. The other end does not say when it is
   * listening, so this tries again.
   */
  public double dial(String host) throws IOException, InterruptedException {
    Path output = Files.createTempFile("perftest", ".txt");
    try {
      for (int tries = 1; ; tries++) {
        Thread.sleep(PAUSE);
        Process client =
            new ProcessBuilder(Stream.concat(command(), Stream.of(host)).toList())
                .redirectErrorStream(true)
                .redirectOutput(output.toFile())
                .start();
        boolean ended = client.waitFor(MAX_RUN);
        client.destroyForcibly();
        List<String> lines = Files.readAllLines(output).stream().map(String::strip).toList();
        Optional<String> result =
            lines.stream().filter(line -> line.startsWith(size + " ")).findFirst();
        if (result.isPresent()) {
          return Double.parseDouble(result.get().split("\\s+", -1)[RESULT_COLUMN]);
        }
        if (!ended || tries == MAX_TRIES) {
          throw new IOException(program.command() + " failed: " + String.join(" ", lines));
        }
      }
    } finally {
      Files.delete(output);
    }
  }

  /** Runs both ends on this host, and returns the result. */
  public double runBothEnds(String host) throws IOException, InterruptedException {
    Process server = serve();
    try {
      return dial(host);
    } finally {
      server.destroy();
      server.waitFor();
    }
  }

  private Stream<String> command() {
    return Stream.of(program.command(), "-R", "-F", "-s", "" + size, "-n", "" + count);
  }
}
