package org.cuttle.examples;

import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import java.util.concurrent.locks.LockSupport;
import org.cuttle.Messenger;
import org.cuttle.examples.options.BindOption;
import org.cuttle.examples.options.MessengerOptions;
import org.cuttle.examples.ping.Echo;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(
    name = "pong",
    description =
        "Echoes every message until it is stopped. It takes new limits whenever the file of --config changes.")
final class PongCommand implements Callable<Integer> {
  private static final long LOOK_NANOS = 250_000_000;

  @Mixin BindOption bind = new BindOption();

  @Mixin MessengerOptions options = new MessengerOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    Messenger pong = options.server(Messenger.builder("pong"), bind).dispatcher(new Echo()).start();
    Path file = options.configFile();
    if (file != null) {
      Thread.startVirtualThread(() -> follow(file, pong));
    }
    return Main.serveUntilStopped(pong);
  }

  /** Reconfigures the messenger each time that the file has been saved. */
  private static void follow(Path file, Messenger pong) {
    for (long seen = file.toFile().lastModified(); ; LockSupport.parkNanos(LOOK_NANOS)) {
      long saved = file.toFile().lastModified();
      try {
        if (saved != seen) {
          seen = saved;
          pong.reconfigure(file);
          System.out.println("reconfigured from " + file);
        }
      } catch (IOException | IllegalArgumentException e) {
        System.err.println("cuttle: keeping the settings in use: " + e.getMessage());
      }
    }
  }
}
