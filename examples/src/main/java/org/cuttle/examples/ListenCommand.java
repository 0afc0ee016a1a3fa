package org.cuttle.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.LinkedBlockingQueue;
import org.cuttle.Group;
import org.cuttle.Messenger;
import org.cuttle.RetainedDatagram;
import org.cuttle.examples.options.GroupOptions;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(name = "listen", description = "Prints what is published to a group.")
final class ListenCommand implements Callable<Integer> {
  @Mixin GroupOptions group = new GroupOptions();

  @Option(
      names = "--count",
      paramLabel = "N",
      description = "Stops after this many. Default: never.")
  long count = Long.MAX_VALUE;

  @Override
  public Integer call() throws IOException, InterruptedException {
    // A subscriber must not block, and a terminal can. The group limits what is retained.
    BlockingQueue<RetainedDatagram> heard = new LinkedBlockingQueue<>();
    try (Messenger messenger = group.start("listen");
        Group joined =
            messenger.join(group.address(), (_, datagram) -> heard.add(datagram.retain()))) {
      System.out.println("listening on " + joined.address());
      for (long i = 0; i < count; i++) {
        try (RetainedDatagram datagram = heard.take()) {
          String text =
              new String(datagram.toArray(), UTF_8).replaceAll("[\\p{C}\\p{Zl}\\p{Zp}]", "?");
          System.out.println(datagram.sender() + " #" + datagram.type() + ": " + text);
        }
      }
    }
    return 0;
  }
}
