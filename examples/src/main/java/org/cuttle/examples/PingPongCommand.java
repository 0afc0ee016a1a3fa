package org.cuttle.examples;

import java.io.IOException;
import java.util.concurrent.Callable;
import org.cuttle.Address;
import org.cuttle.Messenger;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(name = "ping-pong", description = "Runs a ping and a pong in one process.")
final class PingPongCommand implements Callable<Integer> {
  @Option(
      names = "--bind",
      paramLabel = "URI",
      description = "tcp://host:port, rdma://host:port or host:port. Default: tcp://127.0.0.1:0.")
  Address bind = Address.parse("tcp://127.0.0.1:0");

  @Mixin PingOptions ping = new PingOptions();
  @Mixin MessengerOptions options = new MessengerOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    ping.check();
    Main.quietenConnectionWarnings();
    try (Messenger pong = half("pong").bind(bind).dispatcher(new Echo()).start()) {
      return PingRun.run(half("ping"), pong.address(), ping);
    }
  }

  /** The two ends share one process's lockable memory, so each takes half the default. */
  private Messenger.Builder half(String name) {
    return options.builder(name).receiveMemory(2 << 20).sendMemory(1 << 20);
  }
}
