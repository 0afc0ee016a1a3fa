package org.cuttle.examples.grpc;

import io.grpc.ManagedChannel;
import io.grpc.Server;
import io.grpc.StatusException;
import io.grpc.stub.BlockingClientCall;
import io.grpc.testing.protobuf.SimpleRequest;
import io.grpc.testing.protobuf.SimpleResponse;
import io.grpc.testing.protobuf.SimpleServiceGrpc;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.ServiceLoader;
import java.util.stream.Stream;
import org.cuttle.Connection;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.grpc.CuttleChannelBuilder;
import org.cuttle.grpc.CuttleServerBuilder;
import org.cuttle.grpc.GrpcMessenger;
import org.cuttle.transport.TransportProvider;
import org.cuttle.transport.fault.Faults;

/**
 * Calls {@link EchoService} with each of gRPC's four kinds of call, and prints whether each check
 * passed.
 */
public final class GrpcDemo {
  private static final List<String> WORDS = List.of("one", "two", "three");
  private static final int PIECES = 40;
  private static final int PIECE_BYTES = 100_000;

  private final SimpleServiceGrpc.SimpleServiceBlockingV2Stub stub;
  private final Messenger client;
  private final Faults faults;

  private GrpcDemo(
      SimpleServiceGrpc.SimpleServiceBlockingV2Stub stub, Messenger client, Faults faults) {
    this.stub = stub;
    this.client = client;
    this.faults = faults;
  }

  /** Returns whether all held. */
  public static boolean run(MessengerBuilder serving, MessengerBuilder calling, Duration timeout)
      throws IOException, InterruptedException {
    Faults faults = new Faults(1);
    ServiceLoader.load(TransportProvider.class)
        .forEach(each -> calling.transport(faults.wrap(each)));
    try (GrpcMessenger atServer = GrpcMessenger.start(serving);
        GrpcMessenger atClient = GrpcMessenger.start(calling)) {
      Server server =
          CuttleServerBuilder.forMessenger(atServer).addService(new EchoService()).build().start();
      ManagedChannel channel =
          CuttleChannelBuilder.forAddress(atServer.messenger().address())
              .messenger(atClient)
              .build();
      try {
        GrpcDemo demo =
            new GrpcDemo(
                SimpleServiceGrpc.newBlockingV2Stub(channel).withDeadlineAfter(timeout),
                atClient.messenger(),
                faults);
        return Stream.of(
                demo.unary(), demo.clientStreaming(), demo.serverStreaming(), demo.bidirectional())
            .allMatch(held -> held);
      } catch (StatusException e) {
        throw new IOException("A call failed: " + e.getMessage(), e);
      } finally {
        channel.shutdownNow();
        server.shutdownNow();
      }
    }
  }

  private boolean unary() throws StatusException {
    String answer = stub.unaryRpc(request("hello")).getResponseMessage();
    return report(
        answer.equals("hello"), "unary", "over " + connection().transport().orElse("no link"));
  }

  private boolean clientStreaming() throws StatusException, InterruptedException {
    BlockingClientCall<SimpleRequest, SimpleResponse> call = stub.clientStreamingRpc();
    for (String word : WORDS) {
      call.write(request(word));
    }
    call.halfClose();
    return report(
        readAll(call).equals(List.of(String.join(" ", WORDS))),
        "client streaming",
        WORDS.size() + " messages in");
  }

  private boolean serverStreaming() throws StatusException, InterruptedException {
    List<String> words = readAll(stub.serverStreamingRpc(request(String.join(" ", WORDS))));
    return report(words.equals(WORDS), "server streaming", words.size() + " messages out");
  }

  private boolean bidirectional() throws StatusException, InterruptedException {
    BlockingClientCall<SimpleRequest, SimpleResponse> call = stub.bidiStreamingRpc();

    int intact = 0;
    for (int i = 0; i < PIECES; i++) {
      String piece = i + ".".repeat(PIECE_BYTES);
      call.write(request(piece));
      if (i == PIECES / 2) {
        faults.breakAll();
      }
      SimpleResponse echo = call.read();
      intact += echo != null && echo.getResponseMessage().equals(piece) ? 1 : 0;
    }
    long resumes = connection().reconnects();
    call.halfClose();
    return report(
        intact == PIECES && readAll(call).isEmpty() && resumes > 0,
        "bidirectional",
        "%d of %d messages came back whole, and the link was cut and resumed"
            .formatted(intact, PIECES));
  }

  private Connection connection() {
    return client.connections().getFirst();
  }

  private static List<String> readAll(BlockingClientCall<?, SimpleResponse> call)
      throws StatusException, InterruptedException {
    List<String> texts = new ArrayList<>();
    for (SimpleResponse next; (next = call.read()) != null; ) {
      texts.add(next.getResponseMessage());
    }
    return texts;
  }

  private static SimpleRequest request(String text) {
    return SimpleRequest.newBuilder().setRequestMessage(text).build();
  }

  private static boolean report(boolean held, String kind, String detail) {
    System.out.printf("%-7s %-17s %s%n", held ? "ok" : "FAILED", kind, detail);
    return held;
  }
}
