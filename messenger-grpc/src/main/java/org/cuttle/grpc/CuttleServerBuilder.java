package org.cuttle.grpc;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static org.cuttle.grpc.call.TransportSettings.NEVER;
import static org.cuttle.grpc.call.TransportSettings.nanosOf;

import com.google.common.util.concurrent.MoreExecutors;
import io.grpc.ForwardingServerBuilder;
import io.grpc.Server;
import io.grpc.ServerBuilder;
import io.grpc.ServerCredentials;
import io.grpc.ServerStreamTracer;
import io.grpc.TlsServerCredentials;
import io.grpc.internal.InternalServer;
import io.grpc.internal.KeepAliveEnforcer;
import io.grpc.internal.ServerImplBuilder;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import org.cuttle.Address;
import org.cuttle.grpc.call.Handoff;
import org.cuttle.grpc.call.MessengerLease;
import org.cuttle.grpc.call.TransportAttributes;
import org.cuttle.grpc.call.TransportSettings;
import org.cuttle.grpc.server.Listening;
import org.cuttle.grpc.server.ListeningFactory;
import org.cuttle.grpc.server.ServerSettings;
import org.jspecify.annotations.Nullable;

/**
 * Builds a {@link Server} for Cuttle's channels. Such a server does not speak HTTP/2, so other gRPC
 * clients cannot reach it. The server is gRPC's own, and Cuttle is its transport. One thread at a
 * time may use the builder.
 *
 * <p>The methods that make a builder throw {@link IllegalStateException} if the version of gRPC is
 * one that Cuttle does not run on.
 */
public final class CuttleServerBuilder extends ForwardingServerBuilder<CuttleServerBuilder> {
  // These are as on gRPC's own transport.
  private static final long DEFAULT_KEEPALIVE_NANOS = TimeUnit.HOURS.toNanos(2);
  private static final long DEFAULT_PERMITTED_PING_NANOS = TimeUnit.MINUTES.toNanos(5);
  private static final long MIN_CONNECTION_NANOS = TimeUnit.SECONDS.toNanos(1);

  private final ServerBuilder<?> delegate;

  // It has either an address or a messenger.
  private final @Nullable Address address;
  private final @Nullable GrpcMessenger messenger;

  private final boolean hasCredentials;
  private Security security;
  private Map<String, String> messengerSettings = Map.of();
  private TransportSettings settings = TransportSettings.defaults().withKeepAliveWithoutCalls(true);
  private @Nullable Handoff handoff = Handoff.to(null);
  private @Nullable Duration handshakeTimeout;
  private long maxIdleNanos = NEVER;
  private long maxAgeNanos = NEVER;
  private long graceNanos = NEVER;
  private boolean limitsPings;
  private long permittedPingNanos = DEFAULT_PERMITTED_PING_NANOS;
  private boolean permitsPingsWithoutCalls;

  private CuttleServerBuilder(
      @Nullable Address address,
      @Nullable GrpcMessenger messenger,
      @Nullable ServerCredentials credentials) {
    GrpcVersion.check();
    this.address = address;
    this.messenger = messenger;
    this.hasCredentials = credentials != null;
    this.security = credentials == null ? Security.PLAINTEXT : securityOf(credentials);
    this.delegate = new ServerImplBuilder((ListeningFactory) this::newListening).executor(handoff);
  }

  /**
   * Returns a builder for a server with no TLS, which listens on every address of this host and
   * every transport that works. Port 0 picks a free port.
   */
  public static CuttleServerBuilder forPort(int port) {
    return forAddress(new Address("", "0.0.0.0", port));
  }

  /** As {@link #forPort(int)}, with gRPC's credentials. */
  public static CuttleServerBuilder forPort(int port, ServerCredentials credentials) {
    return forAddress(new Address("", "0.0.0.0", port), credentials);
  }

  /**
   * Returns a builder for a server with no TLS, which listens on one address. The address may name
   * its transport.
   */
  public static CuttleServerBuilder forAddress(Address address) {
    return new CuttleServerBuilder(requireNonNull(address), null, null);
  }

  /** As {@link #forAddress(Address)}, with gRPC's credentials. */
  public static CuttleServerBuilder forAddress(Address address, ServerCredentials credentials) {
    return new CuttleServerBuilder(requireNonNull(address), null, requireNonNull(credentials));
  }

  /**
   * Returns a builder for a server with no TLS, which listens on one address of this host with
   * every transport that works.
   */
  public static CuttleServerBuilder forAddress(InetSocketAddress address) {
    return forAddress(TransportAttributes.addressOf("", address));
  }

  /** As {@link #forAddress(InetSocketAddress)}, with gRPC's credentials. */
  public static CuttleServerBuilder forAddress(
      InetSocketAddress address, ServerCredentials credentials) {
    return forAddress(TransportAttributes.addressOf("", address), credentials);
  }

  /**
   * Returns a builder for a server that runs on a messenger which the application has started, with
   * that messenger's addresses, settings and TLS.
   */
  public static CuttleServerBuilder forMessenger(GrpcMessenger messenger) {
    return new CuttleServerBuilder(null, requireNonNull(messenger), null);
  }

  /**
   * Gives settings, such as {@code memoryLimit}, to the messenger that the server starts. They have
   * the form that {@link org.cuttle.MessengerBuilder#configure(Map)} reads, and replace those of an
   * earlier call. TLS credentials outrank them.
   *
   * @throws IllegalArgumentException if a key or a value is wrong
   */
  public CuttleServerBuilder configure(Map<String, ?> settings) {
    checkOwnMessenger("its settings");
    messengerSettings = DefaultMessengers.checked(settings);
    return this;
  }

  @Override
  public CuttleServerBuilder directExecutor() {
    return executor(MoreExecutors.directExecutor());
  }

  @Override
  public CuttleServerBuilder executor(@Nullable Executor executor) {
    handoff = Handoff.to(executor);
    return super.executor(handoff != null ? handoff : executor);
  }

  @Override
  public CuttleServerBuilder useTransportSecurity(File chain, File key) {
    try {
      return secureWith(TlsServerCredentials.create(chain, key));
    } catch (IOException e) {
      throw new UncheckedIOException(e.getMessage(), e);
    }
  }

  @Override
  public CuttleServerBuilder useTransportSecurity(InputStream chain, InputStream key) {
    try {
      return secureWith(TlsServerCredentials.create(chain, key));
    } catch (IOException e) {
      throw new UncheckedIOException(e.getMessage(), e);
    }
  }

  @Override
  public CuttleServerBuilder handshakeTimeout(long value, TimeUnit unit) {
    checkOwnMessenger("handshakeTimeout");
    handshakeTimeout = Duration.ofNanos(nanosOf("handshakeTimeout", value, unit));
    return this;
  }

  /**
   * Sets the size of the largest message that the server accepts. The messenger's {@link
   * org.cuttle.MessengerBuilder#maxMessageSize} applies too.
   */
  @Override
  public CuttleServerBuilder maxInboundMessageSize(int bytes) {
    settings = settings.withMaxMessageBytes(bytes);
    return this;
  }

  /**
   * Sets the most metadata that the server accepts. Cuttle carries no more than 32 KiB of metadata,
   * even if this limit is higher.
   */
  @Override
  public CuttleServerBuilder maxInboundMetadataSize(int bytes) {
    settings = settings.withMaxMetadataBytes(bytes);
    return this;
  }

  @Override
  public CuttleServerBuilder keepAliveTime(long value, TimeUnit unit) {
    settings = settings.withKeepAlive(nanosOf("keepAliveTime", value, unit));
    return this;
  }

  @Override
  public CuttleServerBuilder keepAliveTimeout(long value, TimeUnit unit) {
    settings = settings.withKeepAliveTimeout(nanosOf("keepAliveTimeout", value, unit));
    if (settings.keepAliveNanos() == NEVER) {
      settings = settings.withKeepAlive(DEFAULT_KEEPALIVE_NANOS);
    }
    return this;
  }

  /**
   * Sets the shortest time that a client must leave between keepalive pings. Clients may ping as
   * often as they like, unless this method or {@link #permitKeepAliveWithoutCalls} is called.
   */
  @Override
  public CuttleServerBuilder permitKeepAliveTime(long value, TimeUnit unit) {
    permittedPingNanos = value == 0 ? 0 : nanosOf("permitKeepAliveTime", value, unit);
    limitsPings = true;
    return this;
  }

  @Override
  public CuttleServerBuilder permitKeepAliveWithoutCalls(boolean permit) {
    permitsPingsWithoutCalls = permit;
    limitsPings = true;
    return this;
  }

  @Override
  public CuttleServerBuilder maxConnectionIdle(long value, TimeUnit unit) {
    maxIdleNanos = Math.max(MIN_CONNECTION_NANOS, nanosOf("maxConnectionIdle", value, unit));
    return this;
  }

  @Override
  public CuttleServerBuilder maxConnectionAge(long value, TimeUnit unit) {
    maxAgeNanos = Math.max(MIN_CONNECTION_NANOS, nanosOf("maxConnectionAge", value, unit));
    return this;
  }

  @Override
  public CuttleServerBuilder maxConnectionAgeGrace(long value, TimeUnit unit) {
    graceNanos = value == 0 ? 0 : nanosOf("maxConnectionAgeGrace", value, unit);
    return this;
  }

  @Override
  public Server build() {
    Server server = delegate.build();
    if (messenger != null) {
      messenger.shutDownAtClose(server::isTerminated, server::shutdownNow);
    }
    return server;
  }

  @Override
  protected ServerBuilder<?> delegate() {
    return delegate;
  }

  private InternalServer newListening(List<? extends ServerStreamTracer.Factory> tracers) {
    boolean withoutCalls = permitsPingsWithoutCalls;
    long pingNanos = permittedPingNanos;
    return new Listening(
        newSource(),
        messenger == null,
        new ServerSettings(
            settings,
            handoff,
            maxIdleNanos,
            maxAgeNanos,
            graceNanos,
            limitsPings ? () -> new KeepAliveEnforcer(withoutCalls, pingNanos, NANOSECONDS) : null),
        List.copyOf(tracers));
  }

  private Listening.Source newSource() {
    DefaultMessengers.Choice chosen = new DefaultMessengers.Choice(security, messengerSettings);
    Duration timeout = handshakeTimeout;
    return server -> {
      if (messenger == null) {
        return DefaultMessengers.forServer(requireNonNull(address), chosen, timeout, server);
      }
      MessengerLease lease = messenger.lease();
      lease.router().addServer(server);
      return lease;
    };
  }

  private CuttleServerBuilder secureWith(ServerCredentials credentials) {
    checkOwnMessenger("TLS");
    if (hasCredentials) {
      throw new IllegalStateException("Cannot change security when using ServerCredentials");
    }
    security = securityOf(credentials);
    return this;
  }

  private void checkOwnMessenger(String option) {
    if (messenger != null) {
      throw new IllegalStateException(
          "This server runs on your messenger, so set " + option + " on that messenger's builder.");
    }
  }

  private static Security securityOf(ServerCredentials credentials) {
    return Security.of(credentials).orElseThrow(() -> Security.unknown(credentials));
  }
}
