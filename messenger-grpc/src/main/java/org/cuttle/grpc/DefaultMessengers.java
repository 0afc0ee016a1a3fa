package org.cuttle.grpc;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Collectors;
import org.cuttle.Address;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.grpc.call.MessengerLease;
import org.cuttle.grpc.call.Router;
import org.jspecify.annotations.Nullable;

/**
 * Starts and closes the messengers of channels and servers that were given no {@link
 * GrpcMessenger}. Each server gets a messenger of its own. Channels with equal {@link Security} and
 * settings use the same one, which closes when the last of them does. Any thread may call it.
 */
final class DefaultMessengers {
  /** How long a slow client gets to read its last replies from a server that has shut down. */
  private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(30);

  private static final int PROCESSORS_PER_WORKER = 4;
  private static final int MAX_WORKERS = 4;

  /** All that a messenger is made from. */
  record Choice(Security security, Map<String, String> settings) {}

  private static final class InUse {
    final Messenger messenger;
    final Router router = new Router();
    int users;

    InUse(MessengerBuilder builder) throws IOException {
      this.messenger = builder.dispatcher(router).start();
    }
  }

  /** The class's lock guards it. */
  private static final Map<Choice, InUse> BY_CHOICE = new HashMap<>();

  private DefaultMessengers() {}

  /** Returns a copy of an application's settings, or throws if a key or a value is wrong. */
  static Map<String, String> checked(Map<String, ?> settings) {
    Messenger.builder("grpc").configure(settings);
    return settings.entrySet().stream()
        .collect(
            Collectors.toUnmodifiableMap(Map.Entry::getKey, each -> each.getValue().toString()));
  }

  static MessengerLease forServer(
      Address address, Choice choice, @Nullable Duration handshakeTimeout, Router.Acceptor server)
      throws IOException {
    Router router = new Router();
    router.addServer(server);
    MessengerBuilder builder =
        configured(Messenger.builder("grpc-server").closeTimeout(CLOSE_TIMEOUT), choice)
            .bind(address);
    if (handshakeTimeout != null) {
      builder.handshakeTimeout(handshakeTimeout);
    }
    Messenger messenger = builder.dispatcher(router).start();
    return new MessengerLease(messenger, router, () -> closeSoon(messenger));
  }

  static synchronized MessengerLease forChannel(Choice choice) throws IOException {
    InUse inUse = BY_CHOICE.get(choice);
    if (inUse == null) {
      inUse = new InUse(configured(Messenger.builder("grpc-client"), choice));
      BY_CHOICE.put(choice, inUse);
    }
    inUse.users++;
    return new MessengerLease(inUse.messenger, inUse.router, () -> release(choice));
  }

  private static synchronized void release(Choice choice) {
    InUse inUse = requireNonNull(BY_CHOICE.get(choice));
    if (--inUse.users == 0) {
      BY_CHOICE.remove(choice);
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
   * Applies a choice to a builder. By default the messenger's threads do not keep the JVM alive,
   * just as those of gRPC's own transport do not.
   */
  private static MessengerBuilder configured(MessengerBuilder builder, Choice choice)
      throws IOException {
    builder
        .workers(
            Math.clamp(
                Runtime.getRuntime().availableProcessors() / PROCESSORS_PER_WORKER, 1, MAX_WORKERS))
        .daemon(true)
        .configure(choice.settings());
    choice.security().applyTo(builder);
    return builder;
  }
}
