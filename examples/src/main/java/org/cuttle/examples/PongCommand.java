package org.cuttle.examples;

import java.io.IOException;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import org.cuttle.Messenger;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(name = "pong", description = "Echoes every message until it is stopped.")
final class PongCommand implements Callable<Integer> {
  @Mixin BindOption bind = new BindOption();

  @Mixin MessengerOptions options = new MessengerOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    Messenger pong = options.builder("pong").bind(bind.address).dispatcher(new Echo()).start();
    Runtime.getRuntime().addShutdownHook(new Thread(pong::close));
    System.out.println("listening on " + pong.address());
    new CountDownLatch(1).await();
    return 0;
  }
}
