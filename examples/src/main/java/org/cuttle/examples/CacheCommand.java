package org.cuttle.examples;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeoutException;
import java.util.stream.Stream;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.Policy;
import org.cuttle.examples.cache.CacheDemo;
import org.cuttle.examples.cache.CacheServer;
import org.cuttle.examples.options.BindOption;
import org.cuttle.examples.options.MessengerOptions;
import org.cuttle.examples.options.Size;
import org.cuttle.examples.process.Processes;
import org.cuttle.transport.fault.Faults;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/**
 * The {@code cache} command. It runs in two processes: the client, which the user starts, and the
 * cache server, which the client starts.
 */
@Command(
    name = "cache",
    description =
        "Puts and gets batches of scattered pages in another process's memory, cuts the link, revokes the region, and checks every byte.")
final class CacheCommand implements Callable<Integer> {
  /** A batch may take this many time-outs, since it waits behind the others and for a new link. */
  private static final int PATIENCE = 6;

  private static final String LISTENING = "listening on ";

  @Option(
      names = "--page-size",
      paramLabel = "SIZE",
      converter = Size.class,
      description = "The size of each of the 512 pages. Default: 64k.")
  int pageBytes = 64 * 1024;

  @Option(
      names = "--count",
      paramLabel = "N",
      description = "The rounds that each user makes before a fault, and after it. Default: 10.")
  int count = 10;

  @Option(
      names = "--lanes",
      paramLabel = "N",
      description = "The lanes that each batch is spread over. Default: 2.")
  int lanes = 2;

  @Mixin BindOption bind = new BindOption();
  @Mixin MessengerOptions options = new MessengerOptions();

  @Option(names = "--serve", hidden = true)
  boolean serves;

  @Spec @Nullable CommandSpec spec;

  @Override
  public Integer call() throws IOException, InterruptedException {
    if (pageBytes < 8 || pageBytes > 1 << 20 || count < 1 || count > 10_000) {
      throw new IllegalArgumentException(
          "--page-size must be from 8 to 1M, and --count from 1 to 10000");
    }
    Main.quietenConnectionWarnings();
    if (serves) {
      MessengerBuilder builder = options.server(Messenger.builder("cache"), bind);
      System.out.println(
          LISTENING + CacheServer.start(builder, CacheDemo.PAGES, pageBytes).address());
      Processes.exitWithParent().join();
      return 1;
    }
    Policy policy = Policy.losslessClient().withLanes(lanes);
    Faults faults = new Faults(1);
    MessengerBuilder builder = options.client(Messenger.builder("client"));
    Stream.of("tcp", "shm", "rdma").map(faults::wrap).forEach(builder::transport);
    var _ = builder.settings(); // A mistake is named once, by this process.
    List<String> given = requireNonNull(spec).root().commandLine().getParseResult().originalArgs();
    Process cache =
        Processes.java(
                List.of(), Main.class, Stream.concat(given.stream(), Stream.of("--serve")).toList())
            .start();
    Duration timeout = options.timeout().multipliedBy(PATIENCE);
    try (Messenger client = builder.start()) {
      Connection connection = client.connect(addressOf(cache), policy).awaitConnected(timeout);
      try (CacheDemo demo = new CacheDemo(connection, pageBytes, timeout)) {
        demo.run(faults, count);
      }
    } catch (TimeoutException e) {
      throw new IOException(e.getMessage(), e);
    } finally {
      cache.destroyForcibly().waitFor();
    }
    return 0;
  }

  private static Address addressOf(Process cache) throws IOException {
    String line =
        cache
            .inputReader()
            .lines()
            .filter(each -> each.startsWith(LISTENING))
            .findFirst()
            .orElseThrow(() -> new IOException("the cache did not start"));
    System.out.println("the cache is " + line + " (process " + cache.pid() + ")");
    return Address.parse(line.substring(LISTENING.length()));
  }
}
