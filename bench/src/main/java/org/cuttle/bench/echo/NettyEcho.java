package org.cuttle.bench.echo;

import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.PooledByteBufAllocator;
import io.netty.channel.AdaptiveRecvByteBufAllocator;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.IoHandlerFactory;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.SelectStrategy;
import io.netty.channel.WriteBufferWaterMark;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.uring.IoUringIoHandler;
import io.netty.channel.uring.IoUringServerSocketChannel;
import io.netty.channel.uring.IoUringSocketChannel;
import io.netty.handler.ssl.SslHandler;
import io.netty.util.ResourceLeakDetector;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import javax.net.ssl.SSLEngine;
import org.jspecify.annotations.Nullable;

/**
 * The echo on Netty, with a native transport, pooled direct buffers, large reads and no leak
 * detection.
 */
final class NettyEcho implements Echo {
  /** A loop that sleeps is kept from round to round: stopping an io_uring one can crash the JVM. */
  private static @Nullable EventLoopGroup sleeper;

  private final List<Channel> channels = new CopyOnWriteArrayList<>();
  private @Nullable EventLoopGroup spinner;

  NettyEcho() {
    System.setProperty("io.netty.buffer.checkAccessible", "false");
    System.setProperty("io.netty.buffer.checkBounds", "false");
    ResourceLeakDetector.setLevel(ResourceLeakDetector.Level.DISABLED);
  }

  @Override
  public Server serve(Contender contender, Work work, String host) throws InterruptedException {
    Channel listener =
        new ServerBootstrap()
            .group(newGroup(contender))
            .channel(
                contender == Contender.NETTY_IO_URING
                    ? IoUringServerSocketChannel.class
                    : EpollServerSocketChannel.class)
            .childHandler(
                tuned(
                    work,
                    false,
                    () ->
                        work.style() == Work.Style.CALLS
                            ? new NettyCalls(false)
                            : NettyHandler.server(contender.family == Contender.Family.PACKED)))
            .bind(host, 0)
            .sync()
            .channel();
    channels.add(listener);
    return Echo.server(((InetSocketAddress) listener.localAddress()).getPort(), this::close);
  }

  @Override
  public Client dial(Contender contender, Work work, String host, int port, Load load)
      throws InterruptedException {
    Bootstrap bootstrap =
        new Bootstrap()
            .group(newGroup(contender))
            .channel(
                contender == Contender.NETTY_IO_URING
                    ? IoUringSocketChannel.class
                    : EpollSocketChannel.class)
            .handler(
                tuned(
                    work,
                    true,
                    () ->
                        work.style() == Work.Style.CALLS
                            ? new NettyCalls(true)
                            : NettyHandler.client(
                                contender.family == Contender.Family.PACKED, work, load)));
    for (int i = 0; i < work.connections(); i++) {
      bootstrap.connect(host, port).sync();
    }
    Channel first = channels.getFirst();
    if (work.isSelfClocked()) {
      first.eventLoop().execute(() -> open(work));
    }
    NettyHandler handler = first.pipeline().get(NettyHandler.class);
    return new Client() {
      @Override
      public void send() {
        handler.sendOne();
      }

      @Override
      public CompletableFuture<?> request(Runnable done) {
        return handler.request().thenRun(done);
      }

      @Override
      public Callable<?> newCaller(int connection) {
        return channels.get(connection).pipeline().get(NettyCalls.class).newCaller(work);
      }

      @Override
      public void schedule(Runnable task, long delayNanos) {
        var _ = first.eventLoop().schedule(task, delayNanos, TimeUnit.NANOSECONDS);
      }

      @Override
      public void close() {
        NettyEcho.this.close();
      }
    };
  }

  private void open(Work work) {
    List<NettyHandler> handlers =
        channels.stream().map(each -> each.pipeline().get(NettyHandler.class)).toList();
    for (int i = 0; i < handlers.size(); i++) {
      if (work.style() == Work.Style.TURNS) {
        handlers.get(i).takeTurnsWith(handlers.get((i + 1) % handlers.size()));
      }
      handlers.get(i).sendNow(work.opening(i));
    }
  }

  private void close() {
    channels.forEach(channel -> channel.close().syncUninterruptibly());
    if (spinner != null) {
      spinner.shutdownGracefully(10, 1000, TimeUnit.MILLISECONDS).syncUninterruptibly();
    }
  }

  private EventLoopGroup newGroup(Contender contender) {
    // Polling through the strategy is one epoll_wait a turn, and still runs the loop's tasks.
    SelectStrategy busy = (selectNow, _) -> selectNow.get();
    IoHandlerFactory handlers =
        switch (contender) {
          case NETTY_IO_URING -> IoUringIoHandler.newFactory();
          case NETTY_SPINNING, PACKED_SPINNING -> EpollIoHandler.newFactory(0, () -> busy);
          default -> EpollIoHandler.newFactory();
        };
    if (contender.waiting == Contender.Waiting.SPINNING) {
      spinner = new MultiThreadIoEventLoopGroup(1, handlers);
      return spinner;
    }
    sleeper = sleeper != null ? sleeper : new MultiThreadIoEventLoopGroup(1, handlers);
    return sleeper;
  }

  private ChannelInitializer<Channel> tuned(
      Work work, boolean client, Supplier<ChannelHandler> handler) {
    return new ChannelInitializer<>() {
      @Override
      protected void initChannel(Channel channel) {
        channel.config().setOption(ChannelOption.TCP_NODELAY, true);
        channel
            .config()
            .setAllocator(PooledByteBufAllocator.DEFAULT)
            .setRecvByteBufAllocator(new AdaptiveRecvByteBufAllocator(2048, 65536, 1 << 20))
            .setWriteBufferWaterMark(new WriteBufferWaterMark(32 << 20, 64 << 20));
        if (work.tls()) {
          SSLEngine engine = SelfSigned.context().createSSLEngine();
          engine.setUseClientMode(client);
          engine.setNeedClientAuth(true);
          channel.pipeline().addLast(new SslHandler(engine));
        }
        channel.pipeline().addLast(handler.get());
        channels.add(channel);
      }
    };
  }
}
