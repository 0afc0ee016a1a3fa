package org.cuttle.bench;

import com.google.protobuf.ByteString;
import com.google.protobuf.BytesValue;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ManagedChannel;
import io.grpc.MethodDescriptor;
import io.grpc.MethodDescriptor.MethodType;
import io.grpc.Server;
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
import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.LongAdder;
import java.util.regex.Pattern;
import java.util.stream.DoubleStream;
import org.cuttle.Address;
import org.cuttle.grpc.CuttleChannelBuilder;
import org.cuttle.grpc.CuttleServerBuilder;

/**
 * One protobuf service, with the same stubs and executors, on gRPC's Netty transport and on Cuttle.
 * Netty has epoll, one event loop at each end, a window of 16 MiB and no retries, and computes no
 * checksum. Cuttle has its defaults.
 */
final class GrpcBenchmark {
  private static final int WINDOW_BYTES = 16 << 20;
  private static final int MAX_WARM_UP_ROUNDS = 40;
  private static final BytesValue SMALL = BytesValue.of(ByteString.copyFrom(new byte[64]));
  private static final BytesValue LARGE = BytesValue.of(ByteString.copyFrom(new byte[1 << 20]));
  private static final MethodDescriptor<BytesValue, BytesValue> ECHO =
      method("Echo", MethodType.UNARY);
  private static final MethodDescriptor<BytesValue, BytesValue> READ =
      method("Read", MethodType.SERVER_STREAMING);

  /** Returns how many calls or messages it did in a second. */
  private interface Load {
    double run(Channel channel, Duration round) throws InterruptedException;
  }

  /**
   * Each round ends with a stream cut off, which gRPC would log. The field keeps the setting alive.
   */
  private static final java.util.logging.Logger LOG = java.util.logging.Logger.getLogger("io.grpc");

  private final Pattern only;
  private final int rounds;
  private final Duration round;

  /** Prepares to run the loads in whose names {@code only} is found. */
  GrpcBenchmark(String only, int rounds, Duration round) {
    this.only = Pattern.compile(only);
    this.rounds = rounds;
    this.round = round;
  }

  void run() throws IOException, InterruptedException {
    System.out.printf("%n%-44s %10s %10s  %s%n", "gRPC, a second", "Netty", "Cuttle", "ratio");
    LOG.setLevel(java.util.logging.Level.SEVERE);
    ExecutorService pool = Executors.newCachedThreadPool();
    try (ExecutorService virtual = Executors.newVirtualThreadPerTaskExecutor()) {
      compare("direct", Runnable::run);
      compare("thread pool", pool);
      compare("virtual threads", virtual);
    } finally {
      pool.shutdown();
    }
  }

  private void compare(String name, Executor executor) throws IOException, InterruptedException {
    EventLoopGroup serverLoop = new MultiThreadIoEventLoopGroup(1, EpollIoHandler.newFactory());
    EventLoopGroup clientLoop = new MultiThreadIoEventLoopGroup(1, EpollIoHandler.newFactory());
    Server nettyServer =
        NettyServerBuilder.forAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))
            .channelType(EpollServerSocketChannel.class)
            .bossEventLoopGroup(serverLoop)
            .workerEventLoopGroup(serverLoop)
            .flowControlWindow(WINDOW_BYTES)
            .executor(executor)
            .addService(service())
            .build()
            .start();
    ManagedChannel netty =
        NettyChannelBuilder.forAddress("127.0.0.1", nettyServer.getPort())
            .channelType(EpollSocketChannel.class)
            .eventLoopGroup(clientLoop)
            .flowControlWindow(WINDOW_BYTES)
            .disableRetry()
            .usePlaintext()
            .executor(executor)
            .build();
    Server cuttleServer =
        CuttleServerBuilder.forAddress(Address.parse("tcp://127.0.0.1:0"))
            .executor(executor)
            .addService(service())
            .build()
            .start();
    ManagedChannel cuttle =
        CuttleChannelBuilder.forTarget("tcp://127.0.0.1:" + cuttleServer.getPort())
            .usePlaintext()
            .executor(executor)
            .build();
    try {
      compare(
          "64 B unary x 64, " + name,
          (channel, length) -> unary(channel, 64, length),
          netty,
          cuttle);
      compare(
          "64 B unary x 1, " + name, (channel, length) -> unary(channel, 1, length), netty, cuttle);
      compare("1 MiB in a stream, " + name, GrpcBenchmark::stream, netty, cuttle);
    } finally {
      for (ManagedChannel channel : List.of(netty, cuttle)) {
        channel.shutdownNow().awaitTermination(10, TimeUnit.SECONDS);
      }
      for (Server server : List.of(nettyServer, cuttleServer)) {
        server.shutdownNow().awaitTermination();
      }
      for (EventLoopGroup loop : List.of(serverLoop, clientLoop)) {
        var _ = loop.shutdownGracefully(0, 1, TimeUnit.SECONDS);
      }
    }
  }

  private void compare(String name, Load load, Channel netty, Channel cuttle)
      throws InterruptedException {
    if (!only.matcher(name).find()) {
      return;
    }
    warmUp(load, netty);
    warmUp(load, cuttle);
    double[] theirs = new double[rounds];
    double[] own = new double[rounds];
    for (int i = 0; i < rounds; i++) {
      theirs[i] = load.run(netty, round);
      own[i] = load.run(cuttle, round);
    }
    System.out.printf(
        Locale.ROOT,
        "%-44s %,10.0f %,10.0f  %s%n",
        name,
        Figures.median(DoubleStream.of(theirs)),
        Figures.median(DoubleStream.of(own)),
        Figures.ratio(own, theirs));
  }

  /**
   * Runs until the compiler has next to nothing to do in a round. Netty's path is long, and takes
   * many.
   */
  private void warmUp(Load load, Channel channel) throws InterruptedException {
    CompilationMXBean compiler = ManagementFactory.getCompilationMXBean();
    for (int i = 0, quiet = 0; i < MAX_WARM_UP_ROUNDS && quiet < 3; i++) {
      long before = compiler.getTotalCompilationTime();
      var _ = load.run(channel, round);
      quiet = compiler.getTotalCompilationTime() - before < round.toMillis() / 10 ? quiet + 1 : 0;
    }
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
