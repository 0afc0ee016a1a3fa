package org.cuttle.grpc;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import org.cuttle.Address;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.grpc.call.MessengerLease;
import org.cuttle.grpc.call.Router;
import org.jspecify.annotations.Nullable;

/**
 * Starts and closes the messengers of channels and servers that were given no {@link
 * GrpcMessenger}. Each server gets a messenger of its own. Channels with equal {@link Security} use
 * the same one, which closes when the last of them does. Any thread may call it.
 */
final class DefaultMessengers {
  /** How long a slow client gets to read its last replies from a server that has shut down. */
  private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(30);

  private static final int PROCESSORS_PER_WORKER = 4;
  private static final int MAX_WORKERS = 4;

  private static final class InUse {
    final Messenger messenger;
    final Router router = new Router();
    int users;

    InUse(MessengerBuilder builder) throws IOException {
      this.messenger = builder.dispatcher(router).start();
    }
  }

  /** The class's lock guards it. */
  private static final Map<Security, InUse> BY_SECURITY = new HashMap<>();

  private DefaultMessengers() {}

  static MessengerLease forServer(
      Address address,
      Security security,
      @Nullable Duration handshakeTimeout,
      Router.Acceptor server)
      throws IOException {
    Router router = new Router();
    router.addServer(server);
    MessengerBuilder builder =
        builder("grpc-server", security).bind(address).closeTimeout(CLOSE_TIMEOUT);
    if (handshakeTimeout != null) {
      builder.handshakeTimeout(handshakeTimeout);
    }
    Messenger messenger = builder.dispatcher(router).start();
    return new MessengerLease(messenger, router, () -> closeSoon(messenger));
  }

  static synchronized MessengerLease forChannel(Security security) throws IOException {
    InUse inUse = BY_SECURITY.get(security);
    if (inUse == null) {
      inUse = new InUse(builder("grpc-client", security));
      BY_SECURITY.put(security, inUse);
    }
    inUse.users++;
    return new MessengerLease(inUse.messenger, inUse.router, () -> release(security));
  }

  private static synchronized void release(Security security) {
    InUse inUse = requireNonNull(BY_SECURITY.get(security));
    if (--inUse.users == 0) {
      BY_SECURITY.remove(security);
      closeSoon(inUse.messenger);
    }
  }

  /**
   * Closes a messenger on another thread. Closing waits for the workers, and the caller may be a
   * worker or may hold gRPC's locks.
   */
  private static void closeSoon(Messenger messenger) {
    Thread.startVirtualThread(messenger::close);
  }

  /**
   * Returns a builder for a messenger whose threads do not keep the JVM alive, just as those of
   * gRPC's own transport do not.
   */
  private static MessengerBuilder builder(String name, Security security) throws IOException {
    MessengerBuilder builder =
        Messenger.builder(name)
            .workers(
                Math.clamp(
                    Runtime.getRuntime().availableProcessors() / PROCESSORS_PER_WORKER,
                    1,
                    MAX_WORKERS))
            .daemon(true);
    security.applyTo(builder);
    return builder;
  }
}
