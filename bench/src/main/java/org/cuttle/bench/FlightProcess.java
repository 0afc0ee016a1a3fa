package org.cuttle.bench;

import io.grpc.ManagedChannelBuilder;
import io.grpc.Server;
import io.grpc.ServerBuilder;
import io.grpc.netty.NettyChannelBuilder;
import io.grpc.netty.NettyServerBuilder;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.Executors;
import org.apache.arrow.flight.BackpressureStrategy;
import org.apache.arrow.flight.FlightClient;
import org.apache.arrow.flight.FlightGrpcUtils;
import org.apache.arrow.flight.FlightStream;
import org.apache.arrow.flight.NoOpFlightProducer;
import org.apache.arrow.flight.Ticket;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.cuttle.Address;
import org.cuttle.bench.harness.Dialogue;
import org.cuttle.grpc.CuttleChannelBuilder;
import org.cuttle.grpc.CuttleServerBuilder;

/**
 * The server or the client of Arrow Flight's DoGet, with batches of 4 MiB, for {@link
 * GrpcBenchmark}. It runs on gRPC's Netty transport or on Cuttle. The Netty transport is the
 * unshaded one, on which Flight writes with no copy. Netty has epoll, one event loop and a
 * flow-control window of 16 MiB. Cuttle has its defaults.
 */
public final class FlightProcess {
  private static final int WINDOW_BYTES = 16 << 20;
  private static final int ROWS = (4 << 20) / Long.BYTES;
  private static final int BATCHES = 32;
  private static final long MAX_WAIT_MILLIS = 10_000;

  private FlightProcess() {}

  /**
   * Takes "netty" or the scheme of one of Cuttle's transports, and for a client its server's port.
   * A server answers each line with its port. A client answers a word and nanoseconds with how many
   * batches it got in a second.
   */
  public static void main(String[] args) throws IOException {
    BufferAllocator allocator = new RootAllocator();
    if (args.length == 1) {
      Server server =
          serverBuilder(args[0])
              .addService(
                  FlightGrpcUtils.createFlightService(
                      allocator, new Table(allocator), null, Executors.newCachedThreadPool()))
              .build()
              .start();
      Dialogue.answerAll(_ -> server.getPort());
      return;
    }
    FlightClient client =
        FlightGrpcUtils.createFlightClient(
            allocator,
            channelBuilder(args[0], Integer.parseInt(args[1]))
                .usePlaintext()
                .maxInboundMessageSize(Integer.MAX_VALUE)
                .build());
    Dialogue.answerAll(words -> read(client, Long.parseLong(words.get(1))));
  }

  private static double read(FlightClient client, long nanos) throws Exception {
    long start = System.nanoTime();
    long rows = 0;
    while (System.nanoTime() - start < nanos) {
      try (FlightStream stream = client.getStream(new Ticket(new byte[0]))) {
        while (stream.next()) {
          rows += stream.getRoot().getRowCount();
        }
      }
    }
    return 1e9 * rows / ROWS / (System.nanoTime() - start);
  }

  private static ServerBuilder<?> serverBuilder(String transport) {
    if (!transport.equals("netty")) {
      return CuttleServerBuilder.forAddress(new Address(transport, "127.0.0.1", 0));
    }
    EventLoopGroup loop = newLoop();
    return NettyServerBuilder.forAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))
        .channelType(EpollServerSocketChannel.class)
        .bossEventLoopGroup(loop)
        .workerEventLoopGroup(loop);
  }

  private static ManagedChannelBuilder<?> channelBuilder(String transport, int port) {
    return transport.equals("netty")
        ? NettyChannelBuilder.forAddress("127.0.0.1", port)
            .channelType(EpollSocketChannel.class)
            .eventLoopGroup(newLoop())
            .flowControlWindow(WINDOW_BYTES)
        : CuttleChannelBuilder.forAddress(new Address(transport, "127.0.0.1", port));
  }

  private static EventLoopGroup newLoop() {
    return new MultiThreadIoEventLoopGroup(1, EpollIoHandler.newFactory());
  }

  /** Sends one batch again and again, as fast as the client takes it. */
  private static final class Table extends NoOpFlightProducer {
    private final VectorSchemaRoot root;

    Table(BufferAllocator allocator) {
      BigIntVector numbers = new BigIntVector("number", allocator);
      numbers.allocateNew(ROWS);
      for (int row = 0; row < ROWS; row++) {
        numbers.set(row, row);
      }
      root = new VectorSchemaRoot(List.of(numbers));
      root.setRowCount(ROWS);
    }

    @Override
    public void getStream(CallContext context, Ticket ticket, ServerStreamListener out) {
      BackpressureStrategy pace = new BackpressureStrategy.CallbackBackpressureStrategy();
      pace.register(out);
      out.setUseZeroCopy(true);
      out.start(root);
      Thread.ofPlatform()
          .start(
              () -> {
                for (int i = 0; i < BATCHES; i++) {
                  var _ = pace.waitForListener(MAX_WAIT_MILLIS);
                  out.putNext();
                }
                out.completed();
              });
    }
  }
}
