package org.cuttle.examples;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.cuttle.Address;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.examples.options.BindOption;
import org.cuttle.examples.options.MessengerOptions;
import org.cuttle.examples.options.Size;
import org.cuttle.examples.process.Processes;
import org.cuttle.examples.store.StoreServer;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/**
 * The {@code store} command. It runs in five processes: the one that the user starts, the client,
 * and three nodes. Hidden options tell each process which of those it is.
 */
@Command(
    name = "store",
    description =
        "Runs a replicated object store under load, kills one node and drains another, and checks that no object is lost.")
final class StoreCommand implements Callable<Integer> {
  /** A call may take this many time-outs, since it waits behind all the other writers. */
  private static final int PATIENCE = 12;

  private static final String SECRET = "secret";

  @Option(
      names = "--writers",
      paramLabel = "N",
      description = "Threads that each put an object of 4 MiB. Default: 240.")
  int writers = 240;

  @Option(
      names = "--heap",
      paramLabel = "SIZE",
      converter = Size.class,
      description =
          "The heap of each node and of the client. One object is a quarter larger. Default: 128M.")
  int heapBytes = 128 << 20;

  @Mixin BindOption bind = new BindOption();
  @Mixin MessengerOptions options = new MessengerOptions();

  @Option(names = "--directory", hidden = true)
  @Nullable Path directory;

  @Option(names = "--nodes", hidden = true, split = ",")
  List<Address> nodes = new ArrayList<>();

  @Option(names = "--node", hidden = true)
  int node = -1;

  @Spec @Nullable CommandSpec spec;

  @Override
  public Integer call() throws IOException, InterruptedException {
    if (writers < 1 || writers > 10_000 || heapBytes < 32 << 20) {
      throw new IllegalArgumentException(
          "--writers must be from 1 to 10000, and --heap at least 32M");
    }
    Main.quietenConnectionWarnings();
    MessengerBuilder defaults = Messenger.builder(node < 0 ? "client" : "node" + node);
    MessengerBuilder builder =
        options.client(
            directory == null ? defaults : defaults.secretFile(directory.resolve(SECRET)));
    var _ = builder.settings(); // A mistake is named once, by the first process.
    if (directory == null) {
      return launch();
    }
    if (node >= 0) {
      return serve(builder, directory);
    }
    Processes.exitWithParent();
    try (Messenger messenger = builder.start();
        StoreNodes processes = new StoreNodes(each -> again(List.of("--node", "" + each)))) {
      new StoreDemo(messenger, nodes, processes, callTimeout()).run(writers, heapBytes);
    }
    return 0;
  }

  /** The client gets a process of its own, because this one's heap cannot be limited any more. */
  private int launch() throws IOException, InterruptedException {
    String addresses =
        Processes.freeAddresses(bind.orLoopback(), StoreNodes.COUNT).stream()
            .map(Address::toString)
            .collect(Collectors.joining(","));
    Path scratch = Files.createTempDirectory("cuttle-store");
    Runtime.getRuntime().addShutdownHook(new Thread(() -> cleanUp(scratch)));
    byte[] secret = new byte[32];
    new SecureRandom().nextBytes(secret);
    Files.writeString(scratch.resolve(SECRET), HexFormat.of().formatHex(secret));

    return again(List.of("--directory", scratch.toString(), "--nodes", addresses))
                .redirectOutput(ProcessBuilder.Redirect.INHERIT)
                .start()
                .waitFor()
            == 0
        ? 0
        : 1;
  }

  private int serve(MessengerBuilder builder, Path root) throws IOException, InterruptedException {
    List<Address> others = new ArrayList<>(nodes);
    Messenger messenger =
        StoreServer.start(builder.bind(others.remove(node)), root.resolve("node" + node), others);
    Runtime.getRuntime().addShutdownHook(new Thread(() -> messenger.drain(callTimeout())));
    System.out.println("listening on " + messenger.address());
    Processes.exitWithParent().join();
    return 1;
  }

  private Duration callTimeout() {
    return options.timeout().multipliedBy(PATIENCE);
  }

  private ProcessBuilder again(List<String> more) {
    List<String> given = requireNonNull(spec).root().commandLine().getParseResult().originalArgs();
    return Processes.java(
        List.of("-Xmx" + heapBytes / 1024 + "k"),
        Main.class,
        Stream.concat(given.stream(), more.stream()).toList());
  }

  private static void cleanUp(Path scratch) {
    ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly);
    try (Stream<Path> files = Files.walk(scratch)) {
      for (Path file : files.toList().reversed()) {
        Files.deleteIfExists(file);
      }
    } catch (IOException e) {
      System.err.println("cuttle: cannot delete " + scratch + ": " + e);
    }
  }
}
