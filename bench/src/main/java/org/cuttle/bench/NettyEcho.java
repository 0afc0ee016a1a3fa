package org.cuttle.bench;

import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.PooledByteBufAllocator;
import io.netty.channel.AdaptiveRecvByteBufAllocator;
import io.netty.channel.Channel;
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
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import javax.net.ssl.SSLEngine;

/** Netty with a native transport, pooled direct buffers, large reads and no leak detection. */
final class NettyEcho implements Echo {
  /** Loops that sleep are kept from round to round: stopping an io_uring one can crash the JVM. */
  private static final Map<String, EventLoopGroup> SLEEPERS = new HashMap<>();

  private final AtomicLong echoes = new AtomicLong();
  private final List<EventLoopGroup> groups = new ArrayList<>();

  private final List<Channel> channels = new CopyOnWriteArrayList<>();

  static Echo start(Contender contender, Work work) throws InterruptedException {
    System.setProperty("io.netty.buffer.checkAccessible", "false");
    System.setProperty("io.netty.buffer.checkBounds", "false");
    ResourceLeakDetector.setLevel(ResourceLeakDetector.Level.DISABLED);
    NettyEcho echo = new NettyEcho();
    boolean uring = contender == Contender.NETTY_IO_URING;
    Channel listener =
        new ServerBootstrap()
            .group(echo.newGroup(contender, "server"))
            .channel(uring ? IoUringServerSocketChannel.class : EpollServerSocketChannel.class)
            .childHandler(echo.tuned(work, false, () -> NettyHandler.server(contender.isPacked())))
            .bind(InetAddress.getLoopbackAddress(), 0)
            .sync()
            .channel();
    echo.channels.add(listener);
    new Bootstrap()
        .group(echo.newGroup(contender, "client"))
        .channel(uring ? IoUringSocketChannel.class : EpollSocketChannel.class)
        .handler(
            echo.tuned(
                work, true, () -> NettyHandler.client(contender.isPacked(), work, echo.echoes)))
        .connect(listener.localAddress())
        .sync();
    return echo;
  }

  @Override
  public long echoes() {
    return echoes.get();
  }

  @Override
  public void close() {
    channels.forEach(channel -> channel.close().syncUninterruptibly());
    groups
        .reversed()
        .forEach(
            each -> each.shutdownGracefully(10, 1000, TimeUnit.MILLISECONDS).syncUninterruptibly());
  }

  private EventLoopGroup newGroup(Contender contender, String end) {
    // Polling through the strategy is one epoll_wait a turn, and still runs the loop's tasks.
    SelectStrategy busy = (selectNow, _) -> selectNow.get();
    IoHandlerFactory handlers =
        switch (contender) {
          case NETTY_IO_URING -> IoUringIoHandler.newFactory();
          case NETTY_SPINNING, PACKED_SPINNING -> EpollIoHandler.newFactory(0, () -> busy);
          default -> EpollIoHandler.newFactory();
        };
    if (contender.waiting == Contender.Waiting.SPINNING) {
      groups.add(new MultiThreadIoEventLoopGroup(1, handlers));
      return groups.getLast();
    }
    return SLEEPERS.computeIfAbsent(
        end,
        _ ->
            new MultiThreadIoEventLoopGroup(
                1, new io.netty.util.concurrent.DefaultThreadFactory(end, true), handlers));
  }

  private ChannelInitializer<Channel> tuned(
      Work work, boolean client, Supplier<NettyHandler> handler) {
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
