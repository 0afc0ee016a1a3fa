package org.cuttle.bench;

import com.google.common.util.concurrent.MoreExecutors;
import com.google.protobuf.ByteString;
import com.google.protobuf.BytesValue;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ManagedChannelBuilder;
import io.grpc.MethodDescriptor;
import io.grpc.MethodDescriptor.MethodType;
import io.grpc.Server;
import io.grpc.ServerBuilder;
import io.grpc.ServerServiceDefinition;
import io.grpc.netty.shaded.io.grpc.netty.NettyChannelBuilder;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.netty.shaded.io.netty.channel.EventLoopGroup;
import io.grpc.netty.shaded.io.netty.channel.MultiThreadIoEventLoopGroup;
import io.grpc.netty.shaded.io.netty.channel.epoll.EpollIoHandler;
import io.grpc.netty.shaded.io.netty.channel.epoll.EpollServerSocketChannel;
import io.grpc.netty.shaded.io.netty.channel.epoll.EpollSocketChannel;
import io.grpc.protobuf.ProtoUtils;
import io.grpc.stub.ClientCalls;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.ServerCalls;
import io.grpc.stub.StreamObserver;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.LongAdder;
import org.cuttle.Address;
import org.cuttle.bench.harness.Dialogue;
import org.cuttle.bench.harness.Figures;
import org.cuttle.grpc.CuttleChannelBuilder;
import org.cuttle.grpc.CuttleServerBuilder;

/**
 * One end of {@link GrpcBenchmark}: a protobuf service or its client, on gRPC's Netty transport or
 * on Cuttle. Netty has epoll, one event loop, and a window of 16 MiB, and computes no checksum.
 * Cuttle has its defaults. Both have the same executor, and the same choice of retries.
 */
public final class GrpcProcess {
  private static final int WINDOW_BYTES = 16 << 20;
  private static final BytesValue SMALL = BytesValue.of(ByteString.copyFrom(new byte[64]));
  private static final BytesValue LARGE = BytesValue.of(ByteString.copyFrom(new byte[1 << 20]));
  private static final MethodDescriptor<BytesValue, BytesValue> ECHO =
      method("Echo", MethodType.UNARY);
  private static final MethodDescriptor<BytesValue, BytesValue> READ =
      method("Read", MethodType.SERVER_STREAMING);

  /**
   * Where the callbacks run. Only with the defaults are retries left on, which costs both
   * transports some speed.
   */
  enum Threads {
    DEFAULTS("gRPC's defaults"),
    DIRECT("direct"),
    POOL("thread pool"),
    VIRTUAL("virtual threads");

    final String title;

    Threads(String title) {
      this.title = title;
    }
  }

  enum Calls {
    MANY_UNARY("64 B unary x 64"),
    ONE_UNARY("64 B unary x 1"),
    STREAM("1 MiB in a stream");

    final String title;

    Calls(String title) {
      this.title = title;
    }
  }

  /**
   * Each round ends with a stream cut off, which gRPC would log. The field keeps the setting alive.
   */
  private static final java.util.logging.Logger LOG = java.util.logging.Logger.getLogger("io.grpc");

  private GrpcProcess() {}

  /**
   * Takes "netty" or "cuttle", the {@link Threads}, and for a client its server's port. A server
   * answers each line with its port. A client answers {@link Calls} and nanoseconds with how many
   * it did in a second.
   */
  public static void main(String[] args) throws IOException {
    LOG.setLevel(java.util.logging.Level.SEVERE);
    boolean onNetty = args[0].equals("netty");
    Threads threads = Threads.valueOf(args[1]);
    Executor executor =
        switch (threads) {
          case DEFAULTS -> null;
          case DIRECT -> MoreExecutors.directExecutor();
          case POOL -> Executors.newCachedThreadPool();
          case VIRTUAL -> Executors.newVirtualThreadPerTaskExecutor();
        };
    if (args.length == 2) {
      Server server =
          serverBuilder(onNetty).executor(executor).addService(service()).build().start();
      Dialogue.answerAll(_ -> server.getPort());
      return;
    }
    ManagedChannelBuilder<?> builder =
        channelBuilder(onNetty, Integer.parseInt(args[2])).usePlaintext().executor(executor);
    Channel channel = (threads == Threads.DEFAULTS ? builder : builder.disableRetry()).build();
    Dialogue.answerAll(
        words -> {
          Duration round = Duration.ofNanos(Long.parseLong(words.get(1)));
          return switch (Calls.valueOf(words.get(0))) {
            case MANY_UNARY -> unary(channel, 64, round);
            case ONE_UNARY -> unary(channel, 1, round);
            case STREAM -> stream(channel, round);
          };
        });
  }

  private static ServerBuilder<?> serverBuilder(boolean onNetty) {
    if (!onNetty) {
      return CuttleServerBuilder.forAddress(Address.parse("tcp://127.0.0.1:0"));
    }
    EventLoopGroup loop = newLoop();
    return NettyServerBuilder.forAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))
        .channelType(EpollServerSocketChannel.class)
        .bossEventLoopGroup(loop)
        .workerEventLoopGroup(loop)
        .flowControlWindow(WINDOW_BYTES);
  }

  private static ManagedChannelBuilder<?> channelBuilder(boolean onNetty, int port) {
    return onNetty
        ? NettyChannelBuilder.forAddress("127.0.0.1", port)
            .channelType(EpollSocketChannel.class)
            .eventLoopGroup(newLoop())
            .flowControlWindow(WINDOW_BYTES)
        : CuttleChannelBuilder.forTarget("tcp://127.0.0.1:" + port);
  }

  private static EventLoopGroup newLoop() {
    return new MultiThreadIoEventLoopGroup(1, EpollIoHandler.newFactory());
  }

  private static double unary(Channel channel, int inFlight, Duration round)
      throws InterruptedException {
    LongAdder replies = new LongAdder();
    AtomicBoolean running = new AtomicBoolean(true);
    CountDownLatch stopped = new CountDownLatch(inFlight);
    StreamObserver<BytesValue> next =
        new StreamObserver<>() {
          @Override
          public void onNext(BytesValue reply) {
            replies.increment();
          }

          @Override
          public void onError(Throwable failure) {
            throw new IllegalStateException(failure);
          }

          @Override
          public void onCompleted() {
            if (running.get()) {
              ClientCalls.asyncUnaryCall(channel.newCall(ECHO, CallOptions.DEFAULT), SMALL, this);
            } else {
              stopped.countDown();
            }
          }
        };
    for (int i = 0; i < inFlight; i++) {
      next.onCompleted();
    }
    double rate = Figures.rate(replies::sum, round);
    running.set(false);
    awaitStop(stopped);
    return rate;
  }

  private static double stream(Channel channel, Duration round) throws InterruptedException {
    LongAdder messages = new LongAdder();
    CountDownLatch stopped = new CountDownLatch(1);
    ClientCall<BytesValue, BytesValue> call = channel.newCall(READ, CallOptions.DEFAULT);
    ClientCalls.asyncServerStreamingCall(
        call,
        SMALL,
        new StreamObserver<>() {
          @Override
          public void onNext(BytesValue message) {
            messages.increment();
          }

          @Override
          public void onError(Throwable cancelled) {
            stopped.countDown();
          }

          @Override
          public void onCompleted() {}
        });
    double rate = Figures.rate(messages::sum, round);
    call.cancel("the round is over", null);
    awaitStop(stopped);
    Thread.sleep(
        round.dividedBy(10)); // What was on its way must not count against the other's round.
    return rate;
  }

  private static void awaitStop(CountDownLatch stopped) throws InterruptedException {
    if (!stopped.await(10, TimeUnit.SECONDS)) {
      throw new IllegalStateException("Calls have stalled");
    }
  }

  private static ServerServiceDefinition service() {
    return ServerServiceDefinition.builder("Bench")
        .addMethod(
            ECHO,
            ServerCalls.asyncUnaryCall(
                (message, out) -> {
                  out.onNext(message);
                  out.onCompleted();
                }))
        .addMethod(
            READ,
            ServerCalls.asyncServerStreamingCall(
                (_, observer) -> {
                  ServerCallStreamObserver<BytesValue> out =
                      (ServerCallStreamObserver<BytesValue>) observer;
                  out.setOnCancelHandler(() -> {});
                  out.setOnReadyThreshold(4 << 20);
                  out.setOnReadyHandler(
                      () -> {
                        while (out.isReady() && !out.isCancelled()) {
                          out.onNext(LARGE);
                        }
                      });
                }))
        .build();
  }

  private static MethodDescriptor<BytesValue, BytesValue> method(String name, MethodType type) {
    MethodDescriptor.Marshaller<BytesValue> protobuf =
        ProtoUtils.marshaller(BytesValue.getDefaultInstance());
    return MethodDescriptor.newBuilder(protobuf, protobuf)
        .setType(type)
        .setFullMethodName("Bench/" + name)
        .build();
  }
}
