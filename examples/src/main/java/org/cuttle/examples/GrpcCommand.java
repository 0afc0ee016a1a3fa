package org.cuttle.examples;

import java.io.IOException;
import java.util.concurrent.Callable;
import org.cuttle.examples.grpc.GrpcDemo;
import org.cuttle.examples.options.BindOption;
import org.cuttle.examples.options.MessengerOptions;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(
    name = "grpc",
    description =
        "Runs a generated gRPC service through all four kinds of call, and cuts the link in the middle of a stream.")
final class GrpcCommand implements Callable<Integer> {
  @Mixin BindOption bind = new BindOption();
  @Mixin MessengerOptions options = new MessengerOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    Main.quietenConnectionWarnings();
    return GrpcDemo.run(
            options.server(MessengerOptions.halfSized("grpc-server"), bind),
            options.client(MessengerOptions.halfSized("grpc-client")),
            options.timeout().multipliedBy(6))
        ? 0
        : 1;
  }
}
