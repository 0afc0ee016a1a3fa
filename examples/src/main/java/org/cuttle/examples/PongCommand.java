package org.cuttle.examples;

import java.io.IOException;
import java.util.concurrent.Callable;
import org.cuttle.Messenger;
import org.cuttle.examples.options.BindOption;
import org.cuttle.examples.options.MessengerOptions;
import org.cuttle.examples.ping.Echo;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(name = "pong", description = "Echoes every message until it is stopped.")
final class PongCommand implements Callable<Integer> {
  @Mixin BindOption bind = new BindOption();

  @Mixin MessengerOptions options = new MessengerOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    return Main.serveUntilStopped(
        options.server(Messenger.builder("pong"), bind).dispatcher(new Echo()).start());
  }
}
