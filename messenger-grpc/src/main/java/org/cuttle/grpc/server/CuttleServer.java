package org.cuttle.grpc.server;

import io.grpc.Server;
import io.grpc.ServerMethodDefinition;
import io.grpc.ServerServiceDefinition;
import io.grpc.Status;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.Message;
import org.cuttle.grpc.call.MessengerLease;
import org.cuttle.grpc.call.TransportAttributes;
import org.cuttle.grpc.wire.FrameType;
import org.jspecify.annotations.Nullable;

/** A server. It knows its calls, and ends when the last of them has. Any thread may call it. */
public final class CuttleServer extends Server {
  private static final Status SHUT_DOWN_NOW =
      Status.UNAVAILABLE.withDescription("Server shutdownNow invoked");

  /** How long clients then get to take their last replies, perhaps over a new link. */
  private static final Duration DRAIN_TIME = Duration.ofSeconds(10);

  final ServerSettings settings;

  private final MessengerLease.Source source;
  private final Map<String, ServerMethodDefinition<?, ?>> methods = new HashMap<>();
  private final Map<Connection, ServedConnection> connections = new ConcurrentHashMap<>();
  private final Set<ServedCall> calls = ConcurrentHashMap.newKeySet();
  private final Requests requests = new Requests();
  private final CountDownLatch terminated = new CountDownLatch(1);
  private volatile @Nullable MessengerLease lease;
  private volatile boolean shutdown;
  private volatile boolean forced;
  private boolean terminating;

  public CuttleServer(ServerSettings settings, MessengerLease.Source source) {
    this.settings = settings;
    this.source = source;
    for (ServerServiceDefinition service : settings.services()) {
      service
          .getMethods()
          .forEach(method -> methods.put(method.getMethodDescriptor().getFullMethodName(), method));
    }
  }

  @Override
  public synchronized Server start() throws IOException {
    if (lease != null || shutdown) {
      throw new IllegalStateException(shutdown ? "Shutting down" : "Already started");
    }
    MessengerLease acquired = source.acquire();
    acquired.router().addServer(requests);
    lease = acquired;
    return this;
  }

  @Override
  public int getPort() {
    return addresses().stream().mapToInt(Address::port).findFirst().orElse(-1);
  }

  @Override
  public List<InetSocketAddress> getListenSockets() {
    return addresses().stream().map(TransportAttributes::socketAddressOf).toList();
  }

  @Override
  public List<ServerServiceDefinition> getServices() {
    return Stream.concat(getImmutableServices().stream(), getMutableServices().stream()).toList();
  }

  @Override
  public List<ServerServiceDefinition> getImmutableServices() {
    return settings.services();
  }

  @Override
  public List<ServerServiceDefinition> getMutableServices() {
    return settings.fallback() == null ? List.of() : List.copyOf(settings.fallback().getServices());
  }

  @Override
  public Server shutdown() {
    shutdown = true;
    terminateIfDone();
    return this;
  }

  @Override
  public Server shutdownNow() {
    forced = true;
    shutdown();
    calls.forEach(call -> call.abort(SHUT_DOWN_NOW));
    return this;
  }

  @Override
  public boolean isShutdown() {
    return shutdown;
  }

  @Override
  public boolean isTerminated() {
    return terminated.getCount() == 0;
  }

  @Override
  public boolean awaitTermination(long timeout, TimeUnit unit) throws InterruptedException {
    return terminated.await(timeout, unit);
  }

  @Override
  public void awaitTermination() throws InterruptedException {
    terminated.await();
  }

  @Override
  public String toString() {
    return "Cuttle server" + (lease == null ? "" : " on " + addresses());
  }

  @Nullable ServerMethodDefinition<?, ?> findMethod(String name, String authority) {
    ServerMethodDefinition<?, ?> method = methods.get(name);
    return method != null || settings.fallback() == null
        ? method
        : settings.fallback().lookupMethod(name, authority);
  }

  void onEnded(ServedCall call) {
    calls.remove(call);
    terminateIfDone();
  }

  private List<Address> addresses() {
    MessengerLease running = lease;
    if (running == null) {
      throw new IllegalStateException("Not started");
    }
    return running.messenger().addresses();
  }

  private void terminateIfDone() {
    if (!shutdown || !calls.isEmpty()) {
      return;
    }
    synchronized (this) {
      if (!terminating) {
        terminating = true;
        Thread.startVirtualThread(this::terminate);
      }
    }
  }

  private void terminate() {
    MessengerLease running = lease;
    try {
      if (running != null) {
        running.release().accept(forced ? Duration.ZERO : DRAIN_TIME);
        running.router().removeServer(requests);
        connections.keySet().forEach(requests::onClosed);
      }
    } finally {
      terminated.countDown();
    }
  }

  private final class Requests implements Dispatcher {
    /**
     * A call is added before the flag is read again, so that a shutdown either sees the call or is
     * seen by it.
     */
    @Override
    public void onMessage(Connection connection, Message request) {
      ServedCall call =
          shutdown
              ? null
              : new ServedCall(CuttleServer.this, servedOf(connection), request.replier());
      if (call != null && calls.add(call) && !shutdown) {
        call.open(request);
        return;
      }
      request.fail(FrameType.REFUSED, "its gRPC server is shutting down");
      if (call != null) {
        onEnded(call);
      }
    }

    @Override
    public void onWritable(Connection connection) {
      ServedConnection served = connections.get(connection);
      if (served != null) {
        served.flush();
      }
    }

    @Override
    public void onClosed(Connection connection) {
      ServedConnection served = connections.remove(connection);
      if (served != null) {
        served.close();
      }
    }

    private ServedConnection servedOf(Connection connection) {
      ServedConnection known = connections.get(connection);
      return known != null
          ? known
          : connections.computeIfAbsent(
              connection, _ -> new ServedConnection(connection, settings.filters()));
    }
  }
}
