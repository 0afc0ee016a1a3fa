package org.cuttle.grpc;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import io.grpc.CallOptions;
import io.grpc.ClientStreamTracer;
import io.grpc.ConnectivityState;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.MethodDescriptor.MethodType;
import io.grpc.ServerCall;
import io.grpc.ServerStreamTracer;
import io.grpc.Status;
import java.io.IOException;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * The cases of gRPC's interoperability test descriptions, under their own names, on Netty and on
 * Cuttle alike.
 */
@ParameterizedClass(name = "{0}")
@MethodSource("org.cuttle.grpc.Ends#all")
@Tag("verbs")
class InteropTest extends GrpcRig {
  private static final int[] REQUESTS = {27182, 8, 1828, 45904};
  private static final int[] RESPONSES = {31415, 9, 2653, 58979};

  /** Of each message that arrived, whether it was compressed. */
  private final Trace atServer = new Trace();

  private final Trace atClient = new Trace();

  InteropTest(Ends ends) {
    super(ends);
  }

  @BeforeEach
  void startEnds() throws IOException {
    start(
        builder ->
            builder.addStreamTracerFactory(
                new ServerStreamTracer.Factory() {
                  @Override
                  public ServerStreamTracer newServerStreamTracer(String method, Metadata headers) {
                    return new ServerStreamTracer() {
                      @Override
                      public void inboundMessageRead(int number, long wire, long plain) {
                        atServer.add(wire == plain ? "plain" : "compressed");
                      }
                    };
                  }
                }),
        _ -> {});
  }

  private CallOptions traced() {
    return CallOptions.DEFAULT.withStreamTracerFactory(
        new ClientStreamTracer.Factory() {
          @Override
          public ClientStreamTracer newClientStreamTracer(
              ClientStreamTracer.StreamInfo info, Metadata headers) {
            return new ClientStreamTracer() {
              @Override
              public void inboundMessageRead(int number, long wire, long plain) {
                atClient.add(wire == plain ? "plain" : "compressed");
              }

              @Override
              public void inboundTrailers(Metadata trailers) {
                if (trailers.containsKey(BINARY)) {
                  atClient.add(Arrays.toString(trailers.get(BINARY)));
                }
              }
            };
          }
        });
  }

  private void unary(
      CallOptions options, int requestBytes, int responseBytes, Consumer<ServerCall<?, ?>> setUp)
      throws Exception {
    Caller caller = call(UNARY, options).request(1).sendLast(bytes(requestBytes));
    Served served = served().request(1);
    served.expect(Trace.nameOf(bytes(requestBytes)), "half-close");
    setUp.accept(served.call);
    served.send(bytes(responseBytes)).close(Status.OK).expect("complete");
    caller.expect("headers", Trace.nameOf(bytes(responseBytes)), "close OK");
  }

  @Test
  void emptyUnary() throws Exception {
    unary(CallOptions.DEFAULT, 0, 0, _ -> {});
  }

  @Test
  void largeUnary() throws Exception {
    unary(CallOptions.DEFAULT, 271828, 314159, _ -> {});
  }

  @Test
  void concurrentLargeUnary() throws Exception {
    List<Caller> callers =
        Stream.generate(() -> call(UNARY).request(1).sendLast(bytes(271828)))
            .limit(Ends.ROCE_ADDRESS == null ? 1000 : 50)
            .toList();
    for (Caller _ : callers) {
      Served served = served().request(1);
      served.expect("271828 bytes", "half-close");
      served.send(bytes(314159)).close(Status.OK);
    }
    for (Caller caller : callers) {
      caller.expect("headers", "314159 bytes", "close OK");
    }
  }

  @Test
  void clientCompressedUnary() throws Exception {
    unary(CallOptions.DEFAULT.withCompression("gzip"), 271828, 314159, _ -> {});
    unary(CallOptions.DEFAULT, 271828, 314159, _ -> {});
    atServer.expect("compressed", "plain");
  }

  @Test
  void serverCompressedUnary() throws Exception {
    unary(traced(), 271828, 314159, call -> call.setCompression("gzip"));
    unary(traced(), 271828, 314159, _ -> {});
    atClient.expect("compressed", "plain");
  }

  @Test
  void clientStreaming() throws Exception {
    Caller caller = call(UPLOAD).request(1);
    caller.expect("ready");
    caller.sendLast(IntStream.of(REQUESTS).mapToObj(GrpcRig::bytes).toArray(String[]::new));
    Served served = served().request(4);
    served.expect("27182 bytes", "00000000", "1828 bytes", "45904 bytes", "half-close");
    served.send("74922").close(Status.OK).expect("complete");
    caller.expect("headers", "74922", "close OK");
  }

  @Test
  void clientCompressedStreaming() throws Exception {
    Caller caller = call(UPLOAD, CallOptions.DEFAULT.withCompression("gzip")).request(1);
    caller.call.sendMessage(bytes(27182));
    caller.call.setMessageCompression(false);
    caller.sendLast(bytes(45904));
    Served served = served().request(2);
    served.expect("27182 bytes", "45904 bytes", "half-close");
    served.send("73086").close(Status.OK);
    caller.skipTo("close OK");
    atServer.expect("compressed", "plain");
  }

  @Test
  void serverStreaming() throws Exception {
    Caller caller = call(DOWNLOAD).request(4).sendLast("sizes");
    Served served = served().request(1);
    served.expect("sizes", "half-close");
    served
        .send(IntStream.of(RESPONSES).mapToObj(GrpcRig::bytes).toArray(String[]::new))
        .close(Status.OK)
        .expect("complete");
    caller.expect("headers", "31415 bytes", "000000000", "2653 bytes", "58979 bytes", "close OK");
  }

  @Test
  void serverCompressedStreaming() throws Exception {
    Caller caller = call(DOWNLOAD, traced()).request(2).sendLast("sizes");
    Served served = served();
    served.call.setCompression("gzip");
    served.send(bytes(31415));
    served.call.setMessageCompression(false);
    served.call.sendMessage(bytes(92653));
    served.close(Status.OK);
    caller.expect("headers", "31415 bytes", "92653 bytes", "close OK");
    atClient.expect("compressed", "plain");
  }

  @Test
  void pingPong() throws Exception {
    Caller caller = call(DUPLEX).request(4);
    Served served = served().request(4).send();
    caller.expect("ready", "headers");
    for (int i = 0; i < REQUESTS.length; i++) {
      caller.call.sendMessage(bytes(REQUESTS[i]));
      served.expect(Trace.nameOf(bytes(REQUESTS[i])));
      served.call.sendMessage(bytes(RESPONSES[i]));
      caller.expect(Trace.nameOf(bytes(RESPONSES[i])));
    }
    caller.sendLast();
    served.expect("half-close");
    served.close(Status.OK).expect("complete");
    caller.expect("close OK");
  }

  @Test
  void emptyStream() throws Exception {
    Caller caller = call(DUPLEX);
    caller.expect("ready");
    caller.sendLast();
    Served served = served();
    served.expect("half-close");
    served.close(Status.OK).expect("complete");
    caller.expect("close OK");
  }

  @Test
  void customMetadata() throws Exception {
    byte[] binary = {(byte) 0xab, 0, (byte) 0xab};
    for (MethodDescriptor<String, String> method : List.of(UNARY, DUPLEX)) {
      Metadata sent = new Metadata();
      sent.put(TEXT, "one");
      sent.put(TEXT, "two");
      sent.put(BINARY, binary);
      Caller caller =
          new Caller(channel, method, CallOptions.DEFAULT, sent).request(1).sendLast(bytes(271828));
      Served served = served();
      Metadata initial = new Metadata();
      initial.merge(served.headers, Set.of(TEXT));
      Metadata trailing = new Metadata();
      trailing.merge(served.headers, Set.of(BINARY));
      served.request(1).skipTo("half-close");
      served.call.sendHeaders(initial);
      served.call.sendMessage(bytes(314159));
      served.call.close(Status.OK, trailing);
      caller.skipTo("close OK");
      assertThat(caller.headers.getAll(TEXT)).containsExactly("one", "two");
      assertThat(caller.trailers.get(BINARY)).isEqualTo(binary);
      assertThat(caller.trailers.keys()).containsExactly(BINARY.name());
    }
  }

  @Test
  void statusCodeAndMessage() throws Exception {
    for (MethodDescriptor<String, String> method : List.of(UNARY, DUPLEX)) {
      for (Status.Code code : EnumSet.complementOf(EnumSet.of(Status.Code.OK))) {
        Caller caller = call(method).sendLast("fail");
        served().close(code.toStatus().withDescription("test status message"));
        caller.skipTo("close " + code);
        assertThat(caller.status.getDescription()).isEqualTo("test status message");
        assertThat(caller.headers).isNull();
      }
    }
  }

  @Test
  void specialStatusMessage() throws Exception {
    String special = "\t\nwhite space\r\nand ☺, and beyond the basic plane 😈 100%\t\n";
    Caller caller = call(UNARY).sendLast("fail");
    served().close(Status.UNKNOWN.withDescription(special));
    caller.expect("close UNKNOWN");
    assertThat(caller.status.getDescription()).isEqualTo(special);
  }

  @ParameterizedTest
  @ValueSource(strings = {"Test/Missing", "Missing/Unary"})
  void unimplementedMethodAndService(String name) throws Exception {
    Caller caller = call(method(name, MethodType.UNARY)).sendLast("");
    caller.expect("close UNIMPLEMENTED");
    assertThat(caller.status.getDescription()).isEqualTo("Method not found: " + name);
  }

  @Test
  void cancelAfterBegin() throws Exception {
    Caller caller = call(UPLOAD);
    caller.call.cancel("enough", null);
    caller.skipTo("close CANCELLED");
    assertThat(caller.status.getDescription()).isEqualTo("enough");
  }

  @Test
  void cancelAfterFirstResponse() throws Exception {
    Caller caller = call(DUPLEX).request(1);
    caller.call.sendMessage(bytes(27182));
    Served served = served().request(1);
    served.expect("27182 bytes");
    served.send(bytes(31415));
    caller.expect("ready", "headers", "31415 bytes");
    caller.call.cancel(null, new IOException("why"));
    caller.expect("close CANCELLED");
    served.expect("cancel");
    assertThat(caller.status.getCause()).hasMessage("why");
    assertThat(served.call.isCancelled()).isTrue();
  }

  @Test
  void timeoutOnSleepingServer() throws Exception {
    Caller caller = call(DUPLEX, CallOptions.DEFAULT.withDeadlineAfter(1, MILLISECONDS));
    caller.call.sendMessage(bytes(27182));
    caller.skipTo("close DEADLINE_EXCEEDED");
  }

  @Test
  void rpcSoakAndLongLivedChannel() throws Exception {
    for (int i = 0; i < 10; i++) {
      largeUnary();
    }
    assertThat(channel.getState(false)).isEqualTo(ConnectivityState.READY);
  }

  @Test
  void channelSoak() throws Exception {
    for (int i = 0; i < 10; i++) {
      assertThat(channel.shutdown().awaitTermination(Ends.PATIENCE_SECONDS, SECONDS)).isTrue();
      dial(ends.channel(server.getPort()));
      largeUnary();
    }
  }

  /**
   * A load report for each call is a binary trailer, which a tracer reads. Cuttle has no load
   * balancer to give it to.
   */
  @Test
  void orcaPerRpc() throws Exception {
    Caller caller = call(UNARY, traced()).sendLast("");
    Metadata report = new Metadata();
    report.put(BINARY, new byte[] {8, 2});
    served().call.close(Status.ABORTED, report);
    caller.expect("close ABORTED");
    atClient.expect("[8, 2]");
  }

  /** Reports out of band are a stream that stays open beside other calls. */
  @Test
  void orcaOob() throws Exception {
    Caller reports = call(DOWNLOAD).request(2).sendLast("every second");
    Served reporter = served().send("busy");
    reports.expect("headers", "busy");
    roundTrip();
    reporter.call.sendMessage("idle");
    reports.expect("idle");
  }
}
