package org.cuttle.grpc.call;

import java.io.IOException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.Fate;
import org.cuttle.Message;
import org.cuttle.Messenger;
import org.cuttle.Policy;
import org.cuttle.grpc.wire.FrameType;
import org.jspecify.annotations.Nullable;

/**
 * A messenger's dispatcher, which shares its messages and events out among channels, a server and
 * the application. Any thread may call it.
 */
public final class Router implements Dispatcher {
  private final Dispatcher application;
  private final Map<Connection, Dispatcher> dialled = new ConcurrentHashMap<>();
  private final AtomicReference<@Nullable Dispatcher> server = new AtomicReference<>();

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

  /** Makes a connection whose events go to {@code listener}. */
  public synchronized Connection connect(
      Messenger messenger, Address address, Dispatcher listener) {
    Connection connection = messenger.connect(address, Policy.losslessClient().withLanes(1));
    dialled.put(connection, listener);
    return connection;
  }

  /** The server gets gRPC's requests, {@code onWritable} and {@code onClosed}. */
  public void addServer(Dispatcher added) {
    if (!server.compareAndSet(null, added)) {
      throw new IllegalStateException(
          "This messenger has a gRPC server already. Add the services to that one.");
    }
  }

  public void removeServer(Dispatcher removed) {
    server.compareAndSet(removed, null);
  }

  @Override
  public void onMessage(Connection connection, Message message) {
    Dispatcher serving = server.get();
    if (!FrameType.isGrpc(message.type()) || !message.isRequest()) {
      application.onMessage(connection, message);
    } else if (serving != null) {
      serving.onMessage(connection, message);
    } else {
      message.fail(FrameType.REFUSED, "no gRPC server is running there");
    }
  }

  @Override
  public void onWritable(Connection connection) {
    Dispatcher serving = server.get();
    if (serving != null) {
      serving.onWritable(connection);
    }
    dialled.getOrDefault(connection, application).onWritable(connection);
  }

  @Override
  public void onClosed(Connection connection) {
    Dispatcher serving = server.get();
    if (serving != null) {
      serving.onClosed(connection);
    }
    Dispatcher owner = ownerOf(connection);
    dialled.remove(connection);
    owner.onClosed(connection);
  }

  @Override
  public void onAccepted(Connection connection) {
    application.onAccepted(connection);
  }

  @Override
  public void onConnected(Connection connection) {
    ownerOf(connection).onConnected(connection);
  }

  @Override
  public void onInterrupted(Connection connection, IOException cause) {
    ownerOf(connection).onInterrupted(connection, cause);
  }

  @Override
  public void onResumed(Connection connection) {
    ownerOf(connection).onResumed(connection);
  }

  @Override
  public void onRefused(Connection connection, IOException cause) {
    ownerOf(connection).onRefused(connection, cause);
  }

  @Override
  public void onReset(Connection connection, IOException cause) {
    ownerOf(connection).onReset(connection, cause);
  }

  @Override
  public void onRemoteReset(Connection connection) {
    ownerOf(connection).onRemoteReset(connection);
  }

  @Override
  public void onUndelivered(Connection connection, Message message, Fate fate) {
    ownerOf(connection).onUndelivered(connection, message, fate);
  }

  /** The lock makes an event that overtakes {@link #connect} wait for it. */
  private synchronized Dispatcher ownerOf(Connection connection) {
    return dialled.getOrDefault(connection, application);
  }
}
