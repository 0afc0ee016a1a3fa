package org.cuttle.examples;

import java.io.IOException;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import org.cuttle.Address;
import org.cuttle.Messenger;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(name = "pong", description = "Echoes every message until it is stopped.")
final class PongCommand implements Callable<Integer> {
  @Option(
      names = "--bind",
      paramLabel = "URI",
      description = "tcp://host:port, rdma://host:port or host:port. Default: tcp://127.0.0.1:0.")
  Address bind = Address.parse("tcp://127.0.0.1:0");

  @Mixin MessengerOptions options = new MessengerOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    Messenger pong = options.builder("pong").bind(bind).dispatcher(new Echo()).start();
    Runtime.getRuntime().addShutdownHook(new Thread(pong::close));
    System.out.println("listening on " + pong.address());
    new CountDownLatch(1).await();
    return 0;
  }
}
