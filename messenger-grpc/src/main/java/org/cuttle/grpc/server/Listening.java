package org.cuttle.grpc.server;

import static java.util.Objects.requireNonNull;

import com.google.common.util.concurrent.Futures;
import com.google.common.util.concurrent.ListenableFuture;
import io.grpc.Attributes;
import io.grpc.Grpc;
import io.grpc.InternalChannelz;
import io.grpc.InternalChannelz.SocketStats;
import io.grpc.InternalInstrumented;
import io.grpc.InternalLogId;
import io.grpc.ServerStreamTracer;
import io.grpc.internal.InternalServer;
import io.grpc.internal.ServerListener;
import io.grpc.internal.ServerTransportListener;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.grpc.call.MessengerLease;
import org.cuttle.grpc.call.Router;
import org.cuttle.grpc.call.TransportAttributes;
import org.jspecify.annotations.Nullable;

/**
 * The listening side of one gRPC server. It makes a transport for each client that speaks gRPC. It
 * releases its messenger once the server has been shut down and the last transport has ended. Any
 * thread may call it.
 */
public final class Listening implements InternalServer, Router.Acceptor {
  /**
   * Gets the messenger for a server. It must add {@code server} to the messenger's router before
   * any client can call.
   */
  @FunctionalInterface
  public interface Source {
    MessengerLease acquire(Router.Acceptor server) throws IOException;
  }

  final List<? extends ServerStreamTracer.Factory> tracers;

  private final Source source;
  private final boolean ownsPort;
  private final ServerSettings settings;

  /** One for each transport, and one until the server is shut down. */
  private final AtomicInteger users = new AtomicInteger(1);

  private volatile @Nullable ServerListener listener;
  private volatile @Nullable MessengerLease lease;
  private volatile List<ListenSocket> sockets = List.of();
  private volatile boolean shutdown;

  /** With {@code ownsPort}, the messenger is this server's alone. */
  public Listening(
      Source source,
      boolean ownsPort,
      ServerSettings settings,
      List<? extends ServerStreamTracer.Factory> tracers) {
    this.source = source;
    this.ownsPort = ownsPort;
    this.settings = settings;
    this.tracers = tracers;
  }

  @Override
  public void start(ServerListener started) throws IOException {
    listener = started;
    MessengerLease acquired = source.acquire(this);
    lease = acquired;
    sockets =
        acquired.messenger().addresses().stream()
            .map(TransportAttributes::socketAddressOf)
            .distinct()
            .map(each -> new ListenSocket(each, InternalLogId.allocate("Cuttle", each.toString())))
            .toList();
    sockets.forEach(InternalChannelz.instance()::addListenSocket);
  }

  /** The lock makes a shutdown either see the new transport, or be seen here. */
  @Override
  public @Nullable Dispatcher accept(Connection connection) {
    ServerCallTransport transport = new ServerCallTransport(this, connection, settings);
    ServerTransportListener created;
    synchronized (this) {
      if (shutdown) {
        return null;
      }
      users.incrementAndGet();
      created = requireNonNull(listener).transportCreated(transport);
    }
    transport.start(created);
    return transport;
  }

  @Override
  public void shutdown() {
    synchronized (this) {
      shutdown = true;
    }
    MessengerLease running = requireNonNull(lease);
    running.router().removeServer(this);
    if (ownsPort) {
      running.messenger().stopListening();
    }
    sockets.forEach(InternalChannelz.instance()::removeListenSocket);
    requireNonNull(listener).serverShutdown();
    onTerminated();
  }

  @Override
  public SocketAddress getListenSocketAddress() {
    return sockets.isEmpty() ? new InetSocketAddress(0) : sockets.getFirst().address();
  }

  @Override
  public List<InetSocketAddress> getListenSocketAddresses() {
    return sockets.stream().map(ListenSocket::address).toList();
  }

  @Override
  public @Nullable InternalInstrumented<SocketStats> getListenSocketStats() {
    return sockets.isEmpty() ? null : sockets.getFirst();
  }

  @Override
  public List<InternalInstrumented<SocketStats>> getListenSocketStatsList() {
    return List.copyOf(sockets);
  }

  @Override
  public String toString() {
    return "Cuttle on " + getListenSocketAddresses();
  }

  /** Returns whether a client that has lost its link can still dial another. */
  boolean canResume() {
    return !(shutdown && ownsPort);
  }

  void onTerminated() {
    if (users.decrementAndGet() == 0) {
      requireNonNull(lease).release().run();
    }
  }

  private record ListenSocket(InetSocketAddress address, InternalLogId id)
      implements InternalInstrumented<SocketStats> {
    @Override
    public InternalLogId getLogId() {
      return id;
    }

    @Override
    public ListenableFuture<SocketStats> getStats() {
      return Futures.immediateFuture(
          TransportAttributes.statsOf(
              Attributes.newBuilder().set(Grpc.TRANSPORT_ATTR_LOCAL_ADDR, address).build(), null));
    }
  }
}
