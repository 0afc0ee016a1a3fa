package org.cuttle.bench;

import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.PooledByteBufAllocator;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.util.ResourceLeakDetector;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.DoubleStream;
import java.util.zip.CRC32C;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.Messenger;
import org.cuttle.bench.harness.Dialogue;
import org.cuttle.bench.harness.Jvm;

/**
 * Measures the processor time that a sender spends in user space to write 1 MiB from the heap to 8
 * replicas. The replicas are in another process. No thread spins while it waits, since spinning
 * would count as processor time.
 */
public final class FanOutBenchmark {
  private static final int REPLICAS = 8;
  private static final int SIZE = 1 << 20;
  private static final int WRITES_IN_FLIGHT = 2;

  /**
   * One way to do the write, on a sender that has one thread. {@code write} runs on that thread,
   * and runs its argument on the same thread once for each replica.
   */
  private record Way(String title, Executor thread, Consumer<Runnable> write) {}

  private final byte[] payload = new byte[SIZE];

  private FanOutBenchmark() {
    new SplittableRandom(1).nextBytes(payload);
  }

  /** The replicas, on Cuttle or on Netty. They answer each line with their port. */
  public static void main(String[] args) throws IOException, InterruptedException {
    ResourceLeakDetector.setLevel(ResourceLeakDetector.Level.DISABLED);
    int port =
        args[0].equals("netty")
            ? listenWithNetty()
            : Messenger.builder("replica")
                .spin(Duration.ZERO)
                .bind("tcp://127.0.0.1:0")
                .dispatcher((_, _) -> {})
                .start()
                .address()
                .port();
    Dialogue.answerAll(_ -> port);
  }

  private static int listenWithNetty() throws InterruptedException {
    Channel listener =
        new ServerBootstrap()
            .group(new MultiThreadIoEventLoopGroup(1, EpollIoHandler.newFactory()))
            .channel(EpollServerSocketChannel.class)
            .childHandler(new Quiet())
            .bind(InetAddress.getLoopbackAddress(), 0)
            .sync()
            .channel();
    return ((InetSocketAddress) listener.localAddress()).getPort();
  }

  static void run(int rounds, Duration length) throws Exception {
    new FanOutBenchmark().compare(rounds, length);
  }

  private void compare(int rounds, Duration length) throws Exception {
    ResourceLeakDetector.setLevel(ResourceLeakDetector.Level.DISABLED);
    EventLoopGroup sending = new MultiThreadIoEventLoopGroup(1, EpollIoHandler.newFactory());
    try (Dialogue onCuttle = Jvm.start(FanOutBenchmark.class, "cuttle");
        Dialogue onNetty = Jvm.start(FanOutBenchmark.class, "netty");
        Messenger primary = Messenger.builder("primary").spin(Duration.ZERO).start()) {
      List<Connection> replicas = new ArrayList<>();
      while (replicas.size() < REPLICAS) {
        replicas.add(
            primary
                .connect("tcp://127.0.0.1:" + onCuttle.ask("port"))
                .awaitConnected(Duration.ofSeconds(10)));
      }
      Envelope write = new Envelope(0).data(payload);
      Executor worker = replicas.getFirst()::execute;
      List<Way> ways =
          List.of(
              new Way(
                  "Cuttle, 8 separate sends",
                  worker,
                  done -> replicas.forEach(each -> each.send(write, _ -> done.run()))),
              new Way(
                  "Cuttle, fanOut",
                  worker,
                  done -> primary.fanOut(replicas, write, (_, _) -> done.run())),
              netty(sending, (int) onNetty.askLong("port")));
      double[][] micros = new double[ways.size()][rounds];
      for (int round = -2; round < rounds; round++) {
        for (int way = 0; way < ways.size(); way++) {
          micros[way][Math.max(0, round)] = userMicrosPerWrite(ways.get(way), length);
        }
      }
      System.out.printf(
          "%n%-28s %18s %14s%n", "1 MiB to 8 replicas", "sender's user us", "x separate");
      double separate = DoubleStream.of(micros[0]).sum();
      for (int way = 0; way < ways.size(); way++) {
        double sum = DoubleStream.of(micros[way]).sum();
        System.out.printf(
            Locale.ROOT,
            "%-28s %,18.0f %14.2f%n",
            ways.get(way).title(),
            sum / rounds,
            sum / separate);
      }
    } finally {
      sending.shutdownGracefully(0, 1, TimeUnit.SECONDS).syncUninterruptibly();
    }
  }

  /**
   * One copy off the heap and one checksum, and then a header and a {@code retainedDuplicate} for
   * each.
   */
  private Way netty(EventLoopGroup sending, int port) throws InterruptedException {
    List<Channel> replicas = new ArrayList<>();
    while (replicas.size() < REPLICAS) {
      replicas.add(
          new Bootstrap()
              .group(sending)
              .channel(EpollSocketChannel.class)
              .option(ChannelOption.TCP_NODELAY, true)
              .handler(new Quiet())
              .connect(InetAddress.getLoopbackAddress(), port)
              .sync()
              .channel());
    }
    CRC32C crc = new CRC32C();
    return new Way(
        "Netty, retainedDuplicate",
        sending,
        done -> {
          ByteBuf data = PooledByteBufAllocator.DEFAULT.directBuffer(SIZE).writeBytes(payload);
          crc.reset();
          crc.update(data.internalNioBuffer(0, SIZE));
          for (Channel replica : replicas) {
            var _ =
                replica.write(
                    replica
                        .alloc()
                        .directBuffer(8)
                        .writeIntLE(SIZE)
                        .writeIntLE((int) crc.getValue()),
                    replica.voidPromise());
            replica.writeAndFlush(data.retainedDuplicate()).addListener(_ -> sending.execute(done));
          }
          data.release();
        });
  }

  /**
   * The kernel samples user time, in steps of 10 ms, so it is the mean of the rounds that counts.
   */
  private static double userMicrosPerWrite(Way way, Duration length)
      throws InterruptedException, ExecutionException {
    CompletableFuture<Double> result = new CompletableFuture<>();
    way.thread()
        .execute(
            () -> {
              ThreadMXBean threads = ManagementFactory.getThreadMXBean();
              long startUserNanos = threads.getCurrentThreadUserTime();
              long endNanos = System.nanoTime() + length.toNanos();
              Runnable onReplicated =
                  new Runnable() {
                    private int writes = WRITES_IN_FLIGHT;
                    private int copies;

                    @Override
                    public void run() {
                      if (++copies % REPLICAS == 0 && System.nanoTime() - endNanos < 0) {
                        writes++;
                        way.write().accept(this);
                      } else if (copies == writes * REPLICAS) {
                        result.complete(
                            (threads.getCurrentThreadUserTime() - startUserNanos) / 1e3 / writes);
                      }
                    }
                  };
              for (int i = 0; i < WRITES_IN_FLIGHT; i++) {
                way.write().accept(onReplicated);
              }
            });
    return result.get();
  }

  @ChannelHandler.Sharable
  private static final class Quiet extends SimpleChannelInboundHandler<ByteBuf> {
    @Override
    protected void channelRead0(ChannelHandlerContext context, ByteBuf bytes) {}

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable otherEndClosed) {}
  }
}
