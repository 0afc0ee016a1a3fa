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
 * The messengers of channels and servers that were given none. Channels with the same security
 * share one, while any of them is open.
 */
final class DefaultMessengers {
  /** How long a slow client gets to read its last replies from a server that has shut down. */
  private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(30);

  private static final int PROCESSORS_PER_WORKER = 4;
  private static final int MAX_WORKERS = 4;

  private static final class Shared {
    final Messenger messenger;
    final Router router = new Router();
    int users;

    Shared(MessengerBuilder builder) throws IOException {
      this.messenger = builder.dispatcher(router).start();
    }
  }

  /** The class's lock guards it. */
  private static final Map<Security, Shared> SHARED = new HashMap<>();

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
    Shared shared = SHARED.get(security);
    if (shared == null) {
      shared = new Shared(builder("grpc-client", security));
      SHARED.put(security, shared);
    }
    shared.users++;
    return new MessengerLease(shared.messenger, shared.router, () -> release(security));
  }

  private static synchronized void release(Security security) {
    Shared shared = requireNonNull(SHARED.get(security));
    if (--shared.users == 0) {
      SHARED.remove(security);
      closeSoon(shared.messenger);
    }
  }

  /** Closing waits for the workers, and the caller may be one of them or hold gRPC's locks. */
  private static void closeSoon(Messenger messenger) {
    Thread.startVirtualThread(messenger::close);
  }

  /** As with gRPC's own transport, its threads do not keep the JVM alive. */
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
