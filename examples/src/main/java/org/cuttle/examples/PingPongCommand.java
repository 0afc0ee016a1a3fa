package org.cuttle.examples;

import java.io.IOException;
import java.util.concurrent.Callable;
import org.cuttle.Messenger;
import org.cuttle.examples.options.BindOption;
import org.cuttle.examples.options.MessengerOptions;
import org.cuttle.examples.ping.Echo;
import org.cuttle.examples.ping.PingOptions;
import org.cuttle.examples.ping.PingRun;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(name = "ping-pong", description = "Runs a ping and a pong in one process.")
final class PingPongCommand implements Callable<Integer> {
  @Mixin BindOption bind = new BindOption();

  @Mixin PingOptions ping = new PingOptions();
  @Mixin MessengerOptions options = new MessengerOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    ping.check();
    Main.quietenConnectionWarnings();
    try (Messenger pong =
        options.server(MessengerOptions.halfSized("pong"), bind).dispatcher(new Echo()).start()) {
      return PingRun.run(options.client(MessengerOptions.halfSized("ping")), pong.address(), ping);
    }
  }
}
