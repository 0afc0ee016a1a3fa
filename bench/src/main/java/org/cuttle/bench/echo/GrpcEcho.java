package org.cuttle.bench.echo;

import static java.util.Objects.requireNonNull;

import io.grpc.CallOptions;
import io.grpc.Drainable;
import io.grpc.KnownLength;
import io.grpc.ManagedChannel;
import io.grpc.MethodDescriptor;
import io.grpc.ServerServiceDefinition;
import io.grpc.netty.shaded.io.grpc.netty.NettyChannelBuilder;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.netty.shaded.io.netty.channel.EventLoopGroup;
import io.grpc.netty.shaded.io.netty.channel.MultiThreadIoEventLoopGroup;
import io.grpc.netty.shaded.io.netty.channel.epoll.EpollIoHandler;
import io.grpc.netty.shaded.io.netty.channel.epoll.EpollServerSocketChannel;
import io.grpc.netty.shaded.io.netty.channel.epoll.EpollSocketChannel;
import io.grpc.stub.ClientCalls;
import io.grpc.stub.ServerCalls;
import io.grpc.stub.StreamObserver;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.zip.CRC32C;

/**
 * The echo on gRPC-java, with its own Netty transport and epoll. It has raw bytes for messages,
 * direct executors and a wide flow-control window. A load of requests uses unary calls, and any
 * other load uses one bidirectional stream.
 */
final class GrpcEcho implements Echo {
  private static final int WINDOW_BYTES = 16 << 20;
  private static final int MAX_MESSAGE_BYTES = 64 << 20;
  private static final MethodDescriptor<byte[], byte[]> STREAM =
      method("Stream", MethodDescriptor.MethodType.BIDI_STREAMING);
  private static final MethodDescriptor<byte[], byte[]> CALL =
      method("Call", MethodDescriptor.MethodType.UNARY);

  /**
   * Each round ends with streams cut off, which gRPC would log. The field keeps the setting alive.
   */
  private static final java.util.logging.Logger LOG = java.util.logging.Logger.getLogger("io.grpc");

  GrpcEcho() {
    LOG.setLevel(java.util.logging.Level.SEVERE);
  }

  @Override
  public Server serve(Contender contender, Work work, String host) throws IOException {
    ServerServiceDefinition service =
        ServerServiceDefinition.builder("Echo")
            .addMethod(STREAM, ServerCalls.asyncBidiStreamingCall(out -> observer(out::onNext)))
            .addMethod(
                CALL,
                ServerCalls.asyncUnaryCall(
                    (message, out) -> {
                      out.onNext(checked(message));
                      out.onCompleted();
                    }))
            .build();
    EventLoopGroup loop = newLoop();
    io.grpc.Server server =
        NettyServerBuilder.forAddress(new InetSocketAddress(host, 0))
            .channelType(EpollServerSocketChannel.class)
            .bossEventLoopGroup(loop)
            .workerEventLoopGroup(loop)
            .directExecutor()
            .flowControlWindow(WINDOW_BYTES)
            .maxInboundMessageSize(MAX_MESSAGE_BYTES)
            .addService(service)
            .build()
            .start();
    return Echo.server(
        server.getPort(),
        () -> {
          server.shutdownNow();
          stop(loop);
        });
  }

  @Override
  public Client dial(Contender contender, Work work, String host, int port, Load load)
      throws InterruptedException, ExecutionException {
    EventLoopGroup loop = newLoop();
    ManagedChannel channel =
        NettyChannelBuilder.forAddress(new InetSocketAddress(host, port))
            .channelType(EpollSocketChannel.class)
            .eventLoopGroup(loop)
            .usePlaintext()
            .disableRetry()
            .directExecutor()
            .flowControlWindow(WINDOW_BYTES)
            .maxInboundMessageSize(MAX_MESSAGE_BYTES)
            .build();
    byte[] message = new byte[Integer.BYTES + work.size()];
    work.newPayload().get(message, Integer.BYTES, work.size());
    AtomicReference<StreamObserver<byte[]>> stream = new AtomicReference<>();
    Client client =
        new Client() {
          @Override
          public void send() {
            requireNonNull(stream.get()).onNext(sealed(message));
          }

          @Override
          public CompletableFuture<?> request(Runnable done) {
            CompletableFuture<byte[]> reply = new CompletableFuture<>();
            ClientCalls.asyncUnaryCall(
                channel.newCall(CALL, CallOptions.DEFAULT),
                sealed(message),
                observer(reply::complete));
            return reply.thenRun(done);
          }

          @Override
          public void schedule(Runnable task, long delayNanos) {
            var _ = loop.schedule(task, delayNanos, TimeUnit.NANOSECONDS);
          }

          @Override
          public void close() {
            channel.shutdownNow();
            stop(loop);
          }
        };
    var _ = client.request(() -> {}).get();
    stream.set(
        ClientCalls.asyncBidiStreamingCall(
            channel.newCall(STREAM, CallOptions.DEFAULT),
            observer(
                _ -> {
                  if (load.onEchoes(1)) {
                    client.send();
                  }
                })));
    client.schedule(() -> IntStream.range(0, work.opening(0)).forEach(_ -> client.send()), 0);
    return client;
  }

  private static EventLoopGroup newLoop() {
    return new MultiThreadIoEventLoopGroup(1, EpollIoHandler.newFactory());
  }

  private static void stop(EventLoopGroup loop) {
    var _ = loop.shutdownGracefully(20, 1000, TimeUnit.MILLISECONDS).syncUninterruptibly();
  }

  private static StreamObserver<byte[]> observer(Consumer<byte[]> onMessage) {
    return new StreamObserver<>() {
      @Override
      public void onNext(byte[] message) {
        onMessage.accept(checked(message));
      }

      @Override
      public void onError(Throwable otherEndClosed) {}

      @Override
      public void onCompleted() {}
    };
  }

  private static byte[] sealed(byte[] message) {
    return ByteBuffer.wrap(message).putInt(0, checksum(message)).array();
  }

  private static byte[] checked(byte[] message) {
    if (ByteBuffer.wrap(message).getInt() != checksum(message)) {
      throw new IllegalStateException("A message fails its checksum");
    }
    return message;
  }

  private static int checksum(byte[] message) {
    CRC32C crc = new CRC32C();
    crc.update(message, Integer.BYTES, message.length - Integer.BYTES);
    return (int) crc.getValue();
  }

  private static MethodDescriptor<byte[], byte[]> method(
      String name, MethodDescriptor.MethodType type) {
    MethodDescriptor.Marshaller<byte[]> raw =
        new MethodDescriptor.Marshaller<>() {
          @Override
          public InputStream stream(byte[] message) {
            return new Drained(message);
          }

          @Override
          public byte[] parse(InputStream in) {
            try {
              byte[] message = new byte[in.available()];
              in.readNBytes(message, 0, message.length);
              return message;
            } catch (IOException e) {
              throw new UncheckedIOException(e);
            }
          }
        };
    return MethodDescriptor.newBuilder(raw, raw)
        .setType(type)
        .setFullMethodName("Echo/" + name)
        .build();
  }

  /** These two interfaces spare gRPC a copy, as they do for protobuf. */
  private static final class Drained extends ByteArrayInputStream
      implements Drainable, KnownLength {
    Drained(byte[] message) {
      super(message);
    }

    @Override
    public int drainTo(OutputStream out) throws IOException {
      out.write(buf);
      pos = count;
      return count;
    }
  }
}
