package org.cuttle.examples;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.util.concurrent.Callable;
import org.cuttle.Address;
import org.cuttle.Messenger;
import org.cuttle.examples.options.MessengerOptions;
import org.cuttle.examples.ping.PingOptions;
import org.cuttle.examples.ping.PingRun;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(name = "ping", description = "Drives a pong, and checks every echo's number and payload.")
final class PingCommand implements Callable<Integer> {
  @Parameters(paramLabel = "URI", description = "Where the pong listens.")
  @Nullable Address address;

  @Mixin PingOptions ping = new PingOptions();
  @Mixin MessengerOptions options = new MessengerOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    ping.check();
    Main.quietenConnectionWarnings();
    return PingRun.run(options.client(Messenger.builder("ping")), requireNonNull(address), ping);
  }
}
