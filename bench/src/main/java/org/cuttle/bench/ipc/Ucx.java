package org.cuttle.bench.ipc;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Runs UCX's own benchmark, on its shared-memory transports. */
public final class Ucx {
  private static final Path PROGRAM = Path.of("/usr/bin/ucx_perftest");
  private static final int MAX_TRIES = 50;

  private Ucx() {}

  public static boolean isInstalled() {
    return Files.isExecutable(PROGRAM);
  }

  /** Returns the round trips or messages in a second. */
  public static double rate(int size, boolean roundTrips, long count)
      throws IOException, InterruptedException {
    int port;
    try (ServerSocket probe = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      port = probe.getLocalPort();
    }
    Process server = command("-p " + port).redirectOutput(ProcessBuilder.Redirect.DISCARD).start();
    try {
      for (int tries = 0; tries < MAX_TRIES; tries++) {
        Thread.sleep(50); // It gives no sign that it is listening.
        Process client =
            command(
                    "127.0.0.1 -f -p %d -t %s -s %d -n %d -w %d"
                        .formatted(
                            port, roundTrips ? "tag_lat" : "tag_bw", size, count, count / 10))
                .start();
        List<String> lines = client.inputReader().lines().toList();
        if (client.waitFor() == 0) {
          String last = lines.getLast().strip();
          return Double.parseDouble(last.substring(last.lastIndexOf(' ') + 1))
              / (roundTrips ? 2 : 1);
        }
      }
      throw new IOException(PROGRAM + " keeps failing");
    } finally {
      server.destroy();
    }
  }

  private static ProcessBuilder command(String arguments) {
    ProcessBuilder builder =
        new ProcessBuilder((PROGRAM + " " + arguments).split(" ", -1)).redirectErrorStream(true);
    builder.environment().put("UCX_TLS", "sm");
    return builder;
  }
}
