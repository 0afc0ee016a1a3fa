package org.cuttle.examples;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.cuttle.Address;
import org.cuttle.Doctor;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.examples.fabric.FabricCheck;
import org.cuttle.examples.fabric.FabricServer;
import org.cuttle.examples.options.MessengerOptions;
import org.cuttle.examples.options.Size;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "fabric",
    description =
        "Checks and measures RDMA between two hosts. Run it with --bind on one, and then with that address on the other.")
final class FabricCommand implements Callable<Integer> {
  /** No step waits longer than this many time-outs. */
  private static final int PATIENCE = 6;

  @Parameters(paramLabel = "HOST:PORT", arity = "0..1", description = "Where the other host waits.")
  @Nullable Address peer;

  @Option(
      names = "--bind",
      paramLabel = "HOST:PORT",
      description = "Waits there, at an address of an RDMA device.")
  @Nullable Address bind;

  @Option(
      names = "--report",
      paramLabel = "FILE",
      description = "Where the report goes. Default: cuttle-fabric.txt.")
  Path file = Path.of("cuttle-fabric.txt");

  @Option(names = "--seconds", description = "The length of each measurement. Default: 1.")
  double seconds = 1;

  @Option(
      names = "--sizes",
      split = ",",
      paramLabel = "SIZE",
      converter = Size.class,
      description = "The sizes to measure. Default: nine from 16k to 16M.")
  List<Integer> sizes =
      Stream.of(16, 32, 60, 64, 128, 256, 1024, 4096, 16384).map(kib -> kib * 1024).toList();

  @Mixin MessengerOptions options = new MessengerOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    if ((peer == null) == (bind == null)) {
      throw new IllegalArgumentException(
          "Give --bind HOST:PORT on one host, and HOST:PORT on the other");
    }
    if (!(seconds >= 0.001 && seconds <= 3600) || sizes.stream().anyMatch(size -> size < 1024)) {
      throw new IllegalArgumentException(
          "--seconds must be from 0.001 to 3600, and each size at least 1k");
    }
    Main.quietenConnectionWarnings();
    MessengerBuilder builder =
        options.client(Messenger.builder("fabric")).bareSchemes("rdma", "tcp");
    return peer == null ? serve(builder, requireNonNull(bind)) : check(builder, peer);
  }

  private static int serve(MessengerBuilder builder, Address address)
      throws IOException, InterruptedException {
    FabricServer server = new FabricServer(Doctor.examine(builder));
    try (Messenger messenger =
        builder.bind(new Address("", address.host(), address.port())).dispatcher(server).start()) {
      System.out.println("listening on " + messenger.address());
      server.awaitFinish();
    }
    return 0;
  }

  private int check(MessengerBuilder builder, Address address)
      throws IOException, InterruptedException {
    boolean passed;
    try (PrintWriter report = new PrintWriter(file.toFile(), UTF_8)) {
      passed =
          new FabricCheck(
                  address,
                  Duration.ofNanos((long) (seconds * 1e9)),
                  options.timeout().multipliedBy(PATIENCE),
                  line -> {
                    System.out.println(line);
                    report.println(line);
                    report.flush();
                  })
              .run(builder, sizes);
    }
    System.out.println(
        (passed ? "\nAll checks passed." : "\nSome checks failed.")
            + " The report is in "
            + file
            + ".");
    return passed ? 0 : 1;
  }
}
