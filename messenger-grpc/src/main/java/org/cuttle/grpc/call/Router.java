package org.cuttle.grpc.call;

import java.io.IOException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.Fate;
import org.cuttle.Message;
import org.cuttle.grpc.wire.FrameType;
import org.jspecify.annotations.Nullable;

/**
 * The dispatcher of a messenger that carries gRPC. It passes each message and event to the gRPC
 * transport that it concerns, or to the application's own dispatcher. The application hears the
 * events of every connection except those that gRPC channels have dialled. Any thread may call it.
 */
public final class Router implements Dispatcher {
  /** A gRPC server. */
  @FunctionalInterface
  public interface Acceptor {
    /** Returns the transport for a new client, or null if the server takes no more. */
    @Nullable Dispatcher accept(Connection connection);
  }

  private final Dispatcher application;
  private final Map<Connection, Dispatcher> dialled = new ConcurrentHashMap<>();
  private final Map<Connection, Dispatcher> accepted = new ConcurrentHashMap<>();
  private final AtomicReference<@Nullable Acceptor> server = new AtomicReference<>();

  public Router(Dispatcher application) {
    this.application = application;
  }

  /** Makes one for a messenger that carries nothing but gRPC. */
  public Router() {
    this(
        (_, message) -> {
          if (message.isRequest()) {
            message.fail("it serves only gRPC");
          }
        });
  }

  /** Makes a connection with {@code dial}, and gives all its events to {@code transport}. */
  public synchronized void connect(Supplier<Connection> dial, Dispatcher transport) {
    dialled.put(dial.get(), transport);
  }

  public void addServer(Acceptor added) {
    if (!server.compareAndSet(null, added)) {
      throw new IllegalStateException(
          "This messenger has a gRPC server already. Add the services to that one.");
    }
  }

  public void removeServer(Acceptor removed) {
    server.compareAndSet(removed, null);
  }

  @Override
  public void onMessage(Connection connection, Message message) {
    if (!FrameType.isGrpc(message.type())) {
      application.onMessage(connection, message);
      return;
    }
    Dispatcher transport = accepted.get(connection);
    transport = transport != null ? transport : dialled.get(connection);
    transport = transport != null ? transport : accept(connection);
    if (transport != null) {
      transport.onMessage(connection, message);
    } else if (message.isRequest()) {
      message.fail(FrameType.REFUSED, "no gRPC server is running there");
    }
  }

  @Override
  public void onAccepted(Connection connection) {
    application.onAccepted(connection);
  }

  @Override
  public void onConnected(Connection connection) {
    tell(connection, each -> each.onConnected(connection));
  }

  @Override
  public void onWritable(Connection connection) {
    tell(connection, each -> each.onWritable(connection));
  }

  @Override
  public void onInterrupted(Connection connection, IOException cause) {
    tell(connection, each -> each.onInterrupted(connection, cause));
  }

  @Override
  public void onResumed(Connection connection) {
    tell(connection, each -> each.onResumed(connection));
  }

  @Override
  public void onDraining(Connection connection) {
    tell(connection, each -> each.onDraining(connection));
  }

  @Override
  public void onRefused(Connection connection, IOException cause) {
    tell(connection, each -> each.onRefused(connection, cause));
  }

  @Override
  public void onReset(Connection connection, IOException cause) {
    tell(connection, each -> each.onReset(connection, cause));
  }

  @Override
  public void onRemoteReset(Connection connection) {
    tell(connection, each -> each.onRemoteReset(connection));
  }

  @Override
  public void onUndelivered(Connection connection, Message message, Fate fate) {
    if (!FrameType.isGrpc(message.type())) {
      application.onUndelivered(connection, message, fate);
    }
  }

  @Override
  public void onClosed(Connection connection) {
    try {
      tell(connection, each -> each.onClosed(connection));
    } finally {
      accepted.remove(connection);
      dialled.remove(connection);
    }
  }

  /** The lock is for a messenger that dispatches one connection's requests concurrently. */
  private @Nullable Dispatcher accept(Connection connection) {
    Acceptor serving = server.get();
    synchronized (accepted) {
      Dispatcher transport = accepted.get(connection);
      if (transport == null && serving != null && connection.isOpen()) {
        transport = serving.accept(connection);
        if (transport != null) {
          accepted.put(connection, transport);
        }
      }
      return transport;
    }
  }

  private void tell(Connection connection, Consumer<Dispatcher> event) {
    Dispatcher served = accepted.get(connection);
    if (served != null) {
      event.accept(served);
    }
    event.accept(ownerOf(connection));
  }

  /** The lock makes an event that overtakes {@link #connect} wait for it. */
  private Dispatcher ownerOf(Connection connection) {
    Dispatcher known = dialled.get(connection);
    if (known != null) {
      return known;
    }
    synchronized (this) {
      return dialled.getOrDefault(connection, application);
    }
  }
}
