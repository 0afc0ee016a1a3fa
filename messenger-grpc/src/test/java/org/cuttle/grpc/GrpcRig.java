package org.cuttle.grpc;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import io.grpc.CallOptions;
import io.grpc.ConnectivityState;
import io.grpc.KnownLength;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.MethodDescriptor.MethodType;
import io.grpc.Server;
import io.grpc.ServerBuilder;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.ServerInterceptor;
import io.grpc.ServerServiceDefinition;
import io.grpc.Status;
import io.grpc.stub.ServerCalls;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.junit.jupiter.api.AfterEach;

/**
 * A server whose calls a test drives by hand, and channels to it. After each test all must
 * terminate.
 */
abstract class GrpcRig {
  static final MethodDescriptor<String, String> UNARY = method("Unary", MethodType.UNARY);
  static final MethodDescriptor<String, String> UPLOAD =
      method("Upload", MethodType.CLIENT_STREAMING);
  static final MethodDescriptor<String, String> DOWNLOAD =
      method("Download", MethodType.SERVER_STREAMING);
  static final MethodDescriptor<String, String> DUPLEX =
      method("Duplex", MethodType.BIDI_STREAMING);

  static final MethodDescriptor<String, String> FLOOD =
      method("Flood/Flood", MethodType.SERVER_STREAMING);

  static final Metadata.Key<String> TEXT =
      Metadata.Key.of("x-text", Metadata.ASCII_STRING_MARSHALLER);
  static final Metadata.Key<byte[]> BINARY =
      Metadata.Key.of("x-bin", Metadata.BINARY_BYTE_MARSHALLER);

  final Ends ends;
  Server server;
  ManagedChannel channel;

  private final BlockingQueue<Served> arrivals = new LinkedBlockingQueue<>();
  private final List<Server> servers = new ArrayList<>();
  private final List<ManagedChannel> channels = new ArrayList<>();

  GrpcRig(Ends ends) {
    this.ends = ends;
  }

  @AfterEach
  void allTerminate() throws InterruptedException {
    for (ManagedChannel each : channels) {
      assertThat(each.shutdownNow().awaitTermination(Ends.PATIENCE_SECONDS, SECONDS))
          .as("%s ends", each)
          .isTrue();
    }
    for (Server each : servers) {
      assertThat(each.shutdownNow().awaitTermination(Ends.PATIENCE_SECONDS, SECONDS))
          .as("%s ends", each)
          .isTrue();
    }
  }

  void start() throws IOException {
    start(_ -> {}, _ -> {});
  }

  void start(
      Consumer<ServerBuilder<?>> serverOptions, Consumer<ManagedChannelBuilder<?>> channelOptions)
      throws IOException {
    ServerBuilder<?> builder = ends.server(0);
    serverOptions.accept(builder);
    serve(builder);
    ManagedChannelBuilder<?> dialling = ends.channel(server.getPort());
    channelOptions.accept(dialling);
    dial(dialling);
  }

  void serve(ServerBuilder<?> builder) throws IOException {
    ServerServiceDefinition.Builder service = ServerServiceDefinition.builder("Test");
    for (MethodDescriptor<String, String> method : List.of(UNARY, UPLOAD, DOWNLOAD, DUPLEX)) {
      service.addMethod(
          method,
          (call, headers) -> {
            Served served = new Served(call, headers);
            arrivals.add(served);
            return served.listener;
          });
    }
    server = builder.addService(service.build()).build().start();
    servers.add(server);
  }

  void dial(ManagedChannelBuilder<?> builder) {
    channel = builder.build();
    channels.add(channel);
  }

  Caller call(MethodDescriptor<String, String> method) {
    return call(method, CallOptions.DEFAULT);
  }

  Caller call(MethodDescriptor<String, String> method, CallOptions options) {
    return new Caller(channel, method, options, new Metadata());
  }

  /** Waits for the next call to reach the server, and for its onReady. */
  Served served() throws InterruptedException {
    Served next = arrivals.poll(Ends.PATIENCE_SECONDS, SECONDS);
    assertThat(next).as("a call at the server").isNotNull();
    next.expect("ready");
    return next;
  }

  /** Makes one whole unary call. */
  void roundTrip() throws InterruptedException {
    Caller caller = call(UNARY).request(1).sendLast("ping");
    answer();
    caller.expect("headers", "pong", "close OK");
  }

  void answer() throws InterruptedException {
    Served served = served().request(1);
    served.skipTo("half-close");
    served.send("pong").close(Status.OK);
  }

  void awaitState(ConnectivityState wanted) throws InterruptedException {
    for (ConnectivityState state; (state = channel.getState(false)) != wanted; ) {
      CountDownLatch changed = new CountDownLatch(1);
      channel.notifyWhenStateChanged(state, changed::countDown);
      assertThat(changed.await(Ends.PATIENCE_SECONDS, SECONDS))
          .as("%s turns to %s", state, wanted)
          .isTrue();
    }
  }

  /** For a condition that nothing announces. */
  static void await(BooleanSupplier condition) {
    for (long start = System.nanoTime(); !condition.getAsBoolean(); ) {
      assertThat(System.nanoTime() - start)
          .as("the wait for a condition")
          .isLessThan(SECONDS.toNanos(Ends.PATIENCE_SECONDS));
      LockSupport.parkNanos(1_000_000);
    }
  }

  /** Makes a service that sends all its messages from one callback, and ignores isReady. */
  static ServerServiceDefinition flood(int messages, int size) {
    return ServerServiceDefinition.builder("Flood")
        .addMethod(
            FLOOD,
            ServerCalls.asyncServerStreamingCall(
                (_, out) -> {
                  String piece = bytes(size);
                  for (int i = 0; i < messages; i++) {
                    out.onNext(piece);
                  }
                  out.onCompleted();
                }))
        .build();
  }

  static String bytes(int count) {
    return "0".repeat(count);
  }

  static MethodDescriptor<String, String> method(String name, MethodType type) {
    MethodDescriptor.Marshaller<String> text =
        new MethodDescriptor.Marshaller<>() {
          @Override
          public InputStream stream(String message) {
            if (message.equals("unwritable")) {
              throw new IllegalStateException("as the test asks");
            }
            return new Measured(message.getBytes(UTF_8));
          }

          @Override
          public String parse(InputStream in) {
            try {
              return new String(in.readAllBytes(), UTF_8);
            } catch (IOException e) {
              throw new UncheckedIOException(e);
            }
          }
        };
    return MethodDescriptor.newBuilder(text, text)
        .setType(type)
        .setFullMethodName(name.contains("/") ? name : "Test/" + name)
        .build();
  }

  /** Returns an interceptor that runs {@code action} and then lets the call go on. */
  static ServerInterceptor beforeEachCall(Runnable action) {
    return new ServerInterceptor() {
      @Override
      public <Q, R> ServerCall.Listener<Q> interceptCall(
          ServerCall<Q, R> call, Metadata headers, ServerCallHandler<Q, R> next) {
        action.run();
        return next.startCall(call, headers);
      }
    };
  }

  private static final class Measured extends ByteArrayInputStream implements KnownLength {
    Measured(byte[] bytes) {
      super(bytes);
    }
  }
}
