package org.cuttle.grpc;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.cuttle.Dispatcher;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.grpc.call.MessengerLease;
import org.cuttle.grpc.call.Router;

/**
 * A messenger that the application has set up, for any number of channels and one server. Pass it
 * to {@link CuttleChannelBuilder#messenger} or {@link CuttleServerBuilder#forMessenger}. It can
 * carry the application's own messages beside gRPC's. Shutting a channel or a server down leaves
 * the messenger running. Any thread may use it.
 */
public final class GrpcMessenger implements AutoCloseable {
  /** A channel or a server. */
  private record User(BooleanSupplier isTerminated, Runnable shutdownNow) {}

  private final Messenger messenger;
  private final Router router;

  /** Its own lock guards it. */
  private final List<User> users = new ArrayList<>();

  private GrpcMessenger(MessengerBuilder builder, Router router) throws IOException {
    this.messenger = builder.dispatcher(router).start();
    this.router = router;
  }

  /** Starts a messenger that carries only gRPC. This replaces the builder's dispatcher. */
  public static GrpcMessenger start(MessengerBuilder builder) throws IOException {
    return new GrpcMessenger(builder, new Router());
  }

  /**
   * Starts a messenger that carries both gRPC and the application's own messages. gRPC takes the
   * messages whose types are {@code 0x67525000} to {@code 0x675250FF}, and all others go to {@code
   * dispatcher}. The dispatcher also gets the events of every connection, except the connections
   * that gRPC's channels have dialled.
   */
  public static GrpcMessenger start(MessengerBuilder builder, Dispatcher dispatcher)
      throws IOException {
    return new GrpcMessenger(builder, new Router(requireNonNull(dispatcher)));
  }

  /** Returns the messenger, for its counters and for messages of your own. */
  public Messenger messenger() {
    return messenger;
  }

  /**
   * Closes the messenger, and shuts its channels and its server down. Its channels' open calls have
   * the messenger's {@code closeTimeout} to finish. All calls that are still open then fail.
   */
  @Override
  public void close() {
    messenger.close();
    List<User> open;
    synchronized (users) {
      open = List.copyOf(users);
    }
    open.forEach(user -> user.shutdownNow().run());
  }

  /**
   * Registers a channel or a server to be shut down by {@link #close}. Otherwise a thread that
   * awaits its termination would go on waiting after the messenger had closed.
   */
  void shutDownAtClose(BooleanSupplier isTerminated, Runnable shutdownNow) {
    synchronized (users) {
      users.removeIf(user -> user.isTerminated().getAsBoolean());
      users.add(new User(isTerminated, shutdownNow));
    }
  }

  MessengerLease lease() {
    return new MessengerLease(messenger, router, () -> {});
  }
}
