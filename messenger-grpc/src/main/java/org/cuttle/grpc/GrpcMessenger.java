package org.cuttle.grpc;

import static java.util.Objects.requireNonNull;

import io.grpc.ManagedChannel;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.cuttle.Dispatcher;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.grpc.call.MessengerLease;
import org.cuttle.grpc.call.Router;

/**
 * A messenger that the application has set up, for any number of channels and one server. It can
 * carry the application's own messages beside theirs. Shutting a channel or a server down leaves it
 * running. Any thread may use it.
 */
public final class GrpcMessenger implements AutoCloseable {
  private final Messenger messenger;
  private final Router router;

  /** Its own lock guards it. */
  private final List<ManagedChannel> channels = new ArrayList<>();

  private GrpcMessenger(MessengerBuilder builder, Router router) throws IOException {
    this.messenger = builder.dispatcher(router).start();
    this.router = router;
  }

  /** Starts a messenger that carries only gRPC. This replaces the builder's dispatcher. */
  public static GrpcMessenger start(MessengerBuilder builder) throws IOException {
    return new GrpcMessenger(builder, new Router());
  }

  /**
   * Starts a messenger whose other messages go to {@code dispatcher}, as do the events of all
   * connections but the channels'. gRPC takes the messages whose types are {@code 0x67525000} to
   * {@code 0x675250FF}.
   */
  public static GrpcMessenger start(MessengerBuilder builder, Dispatcher dispatcher)
      throws IOException {
    return new GrpcMessenger(builder, new Router(requireNonNull(dispatcher)));
  }

  /** Returns the messenger, for its counters and for messages of your own. */
  public Messenger messenger() {
    return messenger;
  }

  /** Closes the messenger, and shuts its channels down. Calls that have not ended fail. */
  @Override
  public void close() {
    messenger.close();
    List<ManagedChannel> open;
    synchronized (channels) {
      open = List.copyOf(channels);
    }
    open.forEach(ManagedChannel::shutdownNow);
  }

  /** Without this, a channel's calls that wait for ready would outlive the messenger. */
  void shutDownAtClose(ManagedChannel channel) {
    synchronized (channels) {
      channels.removeIf(ManagedChannel::isTerminated);
      channels.add(channel);
    }
  }

  MessengerLease lease() {
    return new MessengerLease(messenger, router, () -> {});
  }
}
