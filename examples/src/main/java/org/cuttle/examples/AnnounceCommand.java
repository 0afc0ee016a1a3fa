package org.cuttle.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.util.concurrent.Callable;
import org.cuttle.Group;
import org.cuttle.Messenger;
import org.cuttle.examples.options.GroupOptions;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "announce", description = "Publishes a line of text to a group, again and again.")
final class AnnounceCommand implements Callable<Integer> {
  @Mixin GroupOptions group = new GroupOptions();

  @Parameters(index = "1", arity = "0..1", paramLabel = "TEXT", description = "Default: hello.")
  String text = "hello";

  @Option(names = "--count", paramLabel = "N", description = "Announcements. Default: 10.")
  int count = 10;

  @Option(names = "--interval", paramLabel = "SECONDS", description = "Default: 1.")
  double intervalSeconds = 1;

  @Override
  public Integer call() throws IOException, InterruptedException {
    if (count < 1 || !(intervalSeconds >= 0.001)) {
      throw new IllegalArgumentException(
          "--count must be at least 1, and --interval at least 0.001");
    }
    try (Messenger messenger = group.start("announce");
        Group joined = messenger.join(group.address(), (_, _) -> {})) {
      for (int number = 1; number <= count; number++) {
        joined.publish(number, text.getBytes(UTF_8));
        System.out.println("announced " + number);
        Thread.sleep(number < count ? (long) (intervalSeconds * 1000) : 0);
      }
    }
    return 0;
  }
}
