package org.cuttle.examples;

import java.io.IOException;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.cuttle.Messenger;
import org.cuttle.examples.options.BindOption;
import org.cuttle.examples.options.ConfigOption;
import org.cuttle.examples.ratis.RaftDemo;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "raft",
    description =
        "Runs three Apache Ratis servers, kills their leader, and checks that no write is lost.")
final class RaftCommand implements Callable<Integer> {
  @Option(
      names = "--count",
      paramLabel = "N",
      description = "Writes in each of the three phases. Default: 200.")
  int count = 200;

  @Option(
      names = "--timeout",
      paramLabel = "SECONDS",
      description = "The time that a call may take. Elections take a fifth of it. Default: 5.")
  double timeoutSeconds = 5;

  @Mixin ConfigOption config = new ConfigOption();

  @Mixin BindOption bind = new BindOption();

  @Override
  public Integer call() throws IOException, InterruptedException {
    if (count < 1 || count > 1_000_000 || !(timeoutSeconds >= 1 && timeoutSeconds <= 3600)) {
      throw new IllegalArgumentException(
          "--count must be from 1 to 1000000, and --timeout from 1 to 3600");
    }
    var _ =
        config.applyTo(Messenger.builder("raft")).settings(); // A mistake is named once, and here.
    RaftDemo.run(
        bind.orLoopback(),
        count,
        (long) (timeoutSeconds * 1000),
        Objects.toString(config.file, ""));
    return 0;
  }
}
