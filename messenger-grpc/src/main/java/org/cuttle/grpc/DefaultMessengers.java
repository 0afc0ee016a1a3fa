package org.cuttle.grpc;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.cuttle.Address;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.grpc.call.MessengerLease;

/**
 * The messengers of channels and servers that were given none. Channels with the same security
 * share one, while any of them is open.
 */
final class DefaultMessengers {
  /**
   * How long calls wait for a broken link. gRPC's users expect to hear of a dead server much sooner
   * than Cuttle's default allows.
   */
  private static final Duration SESSION_TIMEOUT = Duration.ofSeconds(10);

  private static final int PROCESSORS_PER_WORKER = 4;
  private static final int MAX_WORKERS = 4;

  private static final class Shared {
    final GrpcMessenger messenger;
    int users;

    Shared(GrpcMessenger messenger) {
      this.messenger = messenger;
    }
  }

  /** By {@link Security#key}. The class's lock guards it. */
  private static final Map<Object, Shared> SHARED = new HashMap<>();

  private DefaultMessengers() {}

  static MessengerLease forServer(Address address, Security security) throws IOException {
    GrpcMessenger own = GrpcMessenger.start(builder("grpc-server", security).bind(address));
    return own.lease(
        drainTime -> {
          if (drainTime.isZero()) {
            own.close();
          } else {
            own.messenger().drain(drainTime);
          }
        });
  }

  static synchronized MessengerLease forChannel(Security security) throws IOException {
    Object key = security.key();
    Shared shared = SHARED.get(key);
    if (shared == null) {
      shared = new Shared(GrpcMessenger.start(builder("grpc-client", security)));
      SHARED.put(key, shared);
    }
    shared.users++;
    return shared.messenger.lease(_ -> release(key).ifPresent(GrpcMessenger::close));
  }

  /** Returns the messenger if that was its last user. */
  private static synchronized Optional<GrpcMessenger> release(Object key) {
    Shared shared = requireNonNull(SHARED.get(key));
    if (--shared.users > 0) {
      return Optional.empty();
    }
    SHARED.remove(key);
    return Optional.of(shared.messenger);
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
            .sessionTimeout(SESSION_TIMEOUT)
            .daemon(true);
    security.applyTo(builder);
    return builder;
  }
}
