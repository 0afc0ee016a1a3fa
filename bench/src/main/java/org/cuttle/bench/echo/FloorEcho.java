package org.cuttle.bench.echo;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The <i>floor</i>: a bare echo on sockets, written in C, which shows what the machine can do with
 * no library. This class compiles floor.c with the machine's C compiler, and runs it.
 */
final class FloorEcho implements Echo {
  /** With many connections, all that one has in flight must fit in this. */
  static final int LEAST_STEP = 4096;

  private static @Nullable Path program;

  @Override
  public Server serve(Contender contender, Work work, String host)
      throws IOException, InterruptedException {
    Process server = launch(contender, work, host);
    return Echo.server(
        Integer.parseInt(server.inputReader().readLine()),
        () -> server.destroyForcibly().onExit().join());
  }

  @Override
  public Client dial(Contender contender, Work work, String host, int port, Load load)
      throws IOException, InterruptedException {
    Path counter = Files.write(Files.createTempFile("floor", ".count"), new byte[Long.BYTES]);
    try (FileChannel file = FileChannel.open(counter)) {
      ByteBuffer echoes =
          file.map(FileChannel.MapMode.READ_ONLY, 0, Long.BYTES).order(ByteOrder.nativeOrder());
      load.countWith(() -> echoes.getLong(0));
    }
    Process client = launch(contender, work, host, port, work.size(), work.window(), counter);
    return () -> {
      client.destroyForcibly().onExit().join();
      Files.delete(counter);
    };
  }

  /** Each system call moves up to half of the bytes in flight, which keeps both ends at work. */
  private static Process launch(Contender contender, Work work, Object... rest)
      throws IOException, InterruptedException {
    long step = Math.clamp((long) work.size() * work.window() / 2, LEAST_STEP, 512 * 1024);
    Stream<Object> first =
        Stream.of(
            compiled(),
            contender.waiting == Contender.Waiting.SPINNING ? 1 : 0,
            step,
            work.connections());
    return new ProcessBuilder(Stream.concat(first, Stream.of(rest)).map(String::valueOf).toList())
        .redirectError(ProcessBuilder.Redirect.INHERIT)
        .start();
  }

  private static synchronized Path compiled() throws IOException, InterruptedException {
    if (program == null) {
      Path made = Files.createTempFile("floor", "");
      made.toFile().deleteOnExit();
      Process compiler =
          new ProcessBuilder("cc", "-O2", "-x", "c", "-o", made.toString(), "-")
              .redirectError(ProcessBuilder.Redirect.INHERIT)
              .start();
      try (InputStream source = requireNonNull(FloorEcho.class.getResourceAsStream("/floor.c"));
          OutputStream in = compiler.getOutputStream()) {
        source.transferTo(in);
      }
      if (compiler.waitFor() != 0) {
        throw new IOException("floor.c does not compile");
      }
      program = made;
    }
    return program;
  }
}
