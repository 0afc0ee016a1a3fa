package org.cuttle.examples;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.Locale;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.Messenger;
import org.cuttle.examples.blocks.BlockClient;
import org.cuttle.examples.blocks.BlockServer;
import org.cuttle.examples.blocks.FileErrors;
import org.cuttle.examples.options.BindOption;
import org.cuttle.examples.options.MessengerOptions;
import org.cuttle.examples.terminal.ProgressBar;
import org.cuttle.metrics.Counter;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(
    name = "blocks",
    description = "Serves a file in blocks, and copies whole files in and out.")
final class BlocksCommand {
  /** Long enough for a slow disk, or for a link to come back. */
  private static final Duration DEADLINE = Duration.ofMinutes(2);

  private interface Copy {
    long run(BlockClient client) throws IOException;
  }

  @Command(description = "Serves reads and writes of a file until it is stopped.")
  int serve(
      @Parameters(paramLabel = "FILE", description = "The first put creates it.") Path file,
      @Mixin BindOption bind,
      @Mixin MessengerOptions options)
      throws IOException, InterruptedException {
    return Main.serveUntilStopped(
        BlockServer.start(options.server(Messenger.builder("blocks"), bind), file));
  }

  @Command(description = "Replaces the served file with a local one.")
  int put(
      @Parameters(paramLabel = "URI") Address server,
      @Parameters(paramLabel = "LOCAL_FILE") Path file,
      @Mixin MessengerOptions options)
      throws IOException, InterruptedException {
    if (Files.exists(file) && !Files.isRegularFile(file)) {
      throw new IOException("Cannot put " + file + ": it is not a regular file");
    }
    try (FileChannel local = open(file, StandardOpenOption.READ)) {
      return copy("put", server, options, client -> client.put(local));
    }
  }

  @Command(description = "Copies the served file to a local one.")
  int get(
      @Parameters(paramLabel = "URI") Address server,
      @Parameters(paramLabel = "LOCAL_FILE") Path file,
      @Mixin MessengerOptions options)
      throws IOException, InterruptedException {
    return copy(
        "got",
        server,
        options,
        client -> {
          long size = client.size();
          try (FileChannel local =
              open(file, StandardOpenOption.WRITE, StandardOpenOption.CREATE)) {
            client.get(local, size);
          }
          return size;
        });
  }

  private static int copy(String verb, Address address, MessengerOptions options, Copy copy)
      throws IOException, InterruptedException {
    Main.quietenConnectionWarnings();
    try (Messenger messenger = options.client(Messenger.builder("blocks")).start()) {
      Connection server = messenger.connect(address).awaitConnected(options.timeout());
      long start = System.nanoTime();
      long bytes;
      try (ProgressBar bar = new ProgressBar()) {
        bytes = copy.run(new BlockClient(server, DEADLINE, bar::show));
      } catch (IOException e) {
        server.markDown();
        throw e;
      }
      double seconds = (System.nanoTime() - start) / 1e9;
      System.out.printf(
          Locale.ROOT,
          "%s %,d bytes in %.1f s (%,.0f MiB/s) over %s, with %d reconnects and %,d bytes copied%n",
          verb,
          bytes,
          seconds,
          bytes / seconds / (1 << 20),
          server.transport().orElse("no link"),
          server.reconnects(),
          server.counters().get(Counter.BYTES_COPIED));
    }
    return 0;
  }

  private static FileChannel open(Path file, OpenOption... options) throws IOException {
    try {
      return FileChannel.open(file, options);
    } catch (IOException e) {
      throw new IOException("Cannot open " + file + ": " + FileErrors.describe(e), e);
    }
  }
}
