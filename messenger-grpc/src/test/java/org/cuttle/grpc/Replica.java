package org.cuttle.grpc;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.grpc.Server;
import io.grpc.ServerServiceDefinition;
import io.grpc.stub.ServerCalls;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;

/**
 * A server that answers each unary call with its name and how often it has been restarted. It holds
 * every two-way call open. As a program it prints its port, and restarts for each line of input.
 */
final class Replica implements AutoCloseable {
  private final Ends ends;
  private final String name;
  private Server server;
  private int restarts;

  Replica(Ends ends, String name) throws IOException {
    this.ends = ends;
    this.name = name;
    start(0);
  }

  public static void main(String[] args) throws Exception {
    try (Replica replica = new Replica(Ends.valueOf(args[0]), args[1])) {
      BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
      for (System.out.println(replica.port()); in.readLine() != null; ) {
        replica.restart();
        System.out.println("restarted");
      }
    }
  }

  int port() {
    return server.getPort();
  }

  void restart() throws IOException, InterruptedException {
    int port = port();
    if (!server.shutdown().awaitTermination(Ends.PATIENCE_SECONDS, SECONDS)) {
      throw new AssertionError(name + " does not terminate");
    }
    restarts++;
    start(port);
  }

  @Override
  public void close() {
    server.shutdownNow();
  }

  /**
   * With a direct executor Netty writes a whole reply at once. A call whose headers came alone
   * could not be tried again.
   */
  private void start(int port) throws IOException {
    String answer = name + restarts;
    server =
        ends.server(port)
            .directExecutor()
            .addService(
                ServerServiceDefinition.builder("Test")
                    .addMethod(
                        GrpcRig.UNARY,
                        ServerCalls.asyncUnaryCall(
                            (_, out) -> {
                              out.onNext(answer);
                              out.onCompleted();
                            }))
                    .addMethod(GrpcRig.DUPLEX, ServerCalls.asyncBidiStreamingCall(out -> out))
                    .build())
            .build()
            .start();
  }
}
