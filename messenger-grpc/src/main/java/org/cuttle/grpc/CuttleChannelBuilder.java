package org.cuttle.grpc;

import static java.util.Objects.requireNonNull;

import com.google.common.util.concurrent.MoreExecutors;
import io.grpc.ChannelCredentials;
import io.grpc.ForwardingChannelBuilder2;
import io.grpc.InternalManagedChannelBuilder;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.TlsChannelCredentials;
import io.grpc.internal.ClientTransportFactory;
import io.grpc.internal.ClientTransportFactory.SwapChannelCredentialsResult;
import io.grpc.internal.KeepAliveManager;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import org.cuttle.Address;
import org.cuttle.grpc.DefaultMessengers.Choice;
import org.cuttle.grpc.call.MessengerLease;
import org.cuttle.grpc.call.TransportSettings;
import org.cuttle.grpc.client.ClientTransports;
import org.cuttle.grpc.client.HandoffInterceptor;
import org.jspecify.annotations.Nullable;

/**
 * Builds a {@link ManagedChannel} to Cuttle's gRPC servers. Such a channel does not speak HTTP/2,
 * so it cannot reach other gRPC servers. The channel is gRPC's own, with its name resolvers, load
 * balancers and retries, and Cuttle is its transport. The channel uses TLS unless you configure it
 * otherwise. One thread at a time may use the builder.
 *
 * <p>The methods that make a builder throw {@link IllegalStateException} if the version of gRPC is
 * one that Cuttle does not run on.
 */
public final class CuttleChannelBuilder extends ForwardingChannelBuilder2<CuttleChannelBuilder> {
  private final ManagedChannelBuilder<?> delegate;
  private final String scheme;
  private final boolean hasCredentials;
  private TransportSettings settings = TransportSettings.defaults();

  /** Null until the application says how to secure the channel. */
  private @Nullable Security security;

  private Map<String, String> messengerSettings = Map.of();
  private @Nullable GrpcMessenger messenger;
  private @Nullable Executor executor;

  /** The transports of the channel that is being built. */
  private @Nullable ClientTransportFactory transports;

  private CuttleChannelBuilder(Target target, @Nullable ChannelCredentials credentials) {
    GrpcVersion.check();
    Security.OfChannel given =
        credentials == null
            ? null
            : Security.of(credentials).orElseThrow(() -> Security.unknown(credentials));
    this.scheme = target.scheme();
    this.hasCredentials = given != null;
    this.security = given == null ? null : given.security();
    this.delegate =
        target.newBuilder(
            credentials, given == null ? null : given.calls(), () -> requireNonNull(transports));
    // The interceptor that is added first runs last.
    InternalManagedChannelBuilder.interceptWithTarget(
        delegate, _ -> new HandoffInterceptor(executor));
  }

  /**
   * Returns a builder for a channel to this host and port, which uses the best transport that
   * works.
   */
  public static CuttleChannelBuilder forAddress(String host, int port) {
    return forAddress(addressOf(host, port));
  }

  /** As {@link #forAddress(String, int)}, with gRPC's credentials. */
  public static CuttleChannelBuilder forAddress(
      String host, int port, ChannelCredentials credentials) {
    return new CuttleChannelBuilder(Target.of(addressOf(host, port)), requireNonNull(credentials));
  }

  /**
   * Returns a builder for a channel that dials this address, and asks none of gRPC's name
   * resolvers. If the address has a host name, that name is the channel's authority.
   */
  public static CuttleChannelBuilder forAddress(InetSocketAddress address) {
    return new CuttleChannelBuilder(Target.of(address), null);
  }

  /** As {@link #forAddress(InetSocketAddress)}, with gRPC's credentials. */
  public static CuttleChannelBuilder forAddress(
      InetSocketAddress address, ChannelCredentials credentials) {
    return new CuttleChannelBuilder(Target.of(address), requireNonNull(credentials));
  }

  /** Returns a builder for a channel to an address, which may name its transport. */
  public static CuttleChannelBuilder forAddress(Address address) {
    return new CuttleChannelBuilder(Target.of(address), null);
  }

  /**
   * Returns a builder for a channel to any of gRPC's targets, such as {@code host:port} or {@code
   * dns:///host:port}, or to an address that names its transport, such as {@code rdma://host:port}.
   * Either form may have the prefix {@code cuttle:} or {@code cuttle:///}.
   */
  public static CuttleChannelBuilder forTarget(String target) {
    return new CuttleChannelBuilder(Target.of(target), null);
  }

  /** As {@link #forTarget(String)}, with gRPC's credentials. */
  public static CuttleChannelBuilder forTarget(String target, ChannelCredentials credentials) {
    return new CuttleChannelBuilder(Target.of(target), requireNonNull(credentials));
  }

  /**
   * Gives settings, such as {@code memoryLimit}, to the channel's messenger. They have the form
   * that {@link org.cuttle.MessengerBuilder#configure(Map)} reads, and replace those of an earlier
   * call. TLS credentials outrank them. Channels with equal credentials and settings use one
   * messenger.
   *
   * @throws IllegalArgumentException if a key or a value is wrong
   */
  public CuttleChannelBuilder configure(Map<String, ?> settings) {
    messengerSettings = DefaultMessengers.checked(settings);
    return this;
  }

  /**
   * Runs the channel on a messenger that the application has started, with that messenger's
   * settings and TLS. Without this, the channel uses a messenger that Cuttle starts.
   */
  public CuttleChannelBuilder messenger(GrpcMessenger messenger) {
    this.messenger = requireNonNull(messenger);
    return this;
  }

  @Override
  public CuttleChannelBuilder directExecutor() {
    return executor(MoreExecutors.directExecutor());
  }

  @Override
  public CuttleChannelBuilder executor(@Nullable Executor executor) {
    this.executor = executor;
    return super.executor(executor);
  }

  @Override
  public CuttleChannelBuilder usePlaintext() {
    return secureWith(Security.PLAINTEXT);
  }

  /**
   * Secures the channel with TLS, and trusts the certificate authorities that the JDK trusts. This
   * is the default.
   */
  @Override
  public CuttleChannelBuilder useTransportSecurity() {
    return secureWith(defaultSecurity());
  }

  /**
   * Sets the size of the largest message that the channel accepts. The messenger's {@link
   * org.cuttle.MessengerBuilder#maxMessageSize} applies too.
   */
  @Override
  public CuttleChannelBuilder maxInboundMessageSize(int bytes) {
    settings = settings.withMaxMessageBytes(bytes);
    return this;
  }

  /**
   * Sets the most metadata that the channel accepts. Cuttle carries no more than 32 KiB of
   * metadata, even if this limit is higher.
   */
  @Override
  public CuttleChannelBuilder maxInboundMetadataSize(int bytes) {
    settings = settings.withMaxMetadataBytes(bytes);
    return this;
  }

  @Override
  public CuttleChannelBuilder keepAliveTime(long value, TimeUnit unit) {
    settings =
        settings.withKeepAlive(
            KeepAliveManager.clampKeepAliveTimeInNanos(
                TransportSettings.nanosOf("keepAliveTime", value, unit)));
    return this;
  }

  @Override
  public CuttleChannelBuilder keepAliveTimeout(long value, TimeUnit unit) {
    settings =
        settings.withKeepAliveTimeout(
            KeepAliveManager.clampKeepAliveTimeoutInNanos(
                TransportSettings.nanosOf("keepAliveTimeout", value, unit)));
    return this;
  }

  @Override
  public CuttleChannelBuilder keepAliveWithoutCalls(boolean enable) {
    settings = settings.withKeepAliveWithoutCalls(enable);
    return this;
  }

  @Override
  public ManagedChannel build() {
    if (messenger != null && security instanceof Security.Secure) {
      throw new IllegalStateException(
          "A messenger has its own TLS. Give the channel either TLS or a messenger.");
    }
    if (messenger != null && !messengerSettings.isEmpty()) {
      throw new IllegalStateException(
          "A messenger has its own settings. Give the channel either settings or a messenger.");
    }
    Choice choice = new Choice(security != null ? security : defaultSecurity(), messengerSettings);
    ClientTransportFactory made = newTransports(messenger, choice, scheme, settings);
    transports = made;
    try {
      ManagedChannel channel = delegate.build();
      if (messenger != null) {
        messenger.shutDownAtClose(channel::isTerminated, channel::shutdownNow);
      }
      return channel;
    } catch (RuntimeException e) {
      made.close();
      throw e;
    }
  }

  @Override
  protected ManagedChannelBuilder<?> delegate() {
    return delegate;
  }

  private CuttleChannelBuilder secureWith(Security chosen) {
    if (hasCredentials) {
      throw new IllegalStateException("Cannot change security when using ChannelCredentials");
    }
    security = chosen;
    return this;
  }

  /** gRPC allows brackets around an IPv6 address. */
  private static Address addressOf(String host, int port) {
    return new Address("", host.replaceAll("^\\[|]$", ""), port);
  }

  private static Security defaultSecurity() {
    return Security.of(TlsChannelCredentials.create()).orElseThrow().security();
  }

  private static ClientTransportFactory newTransports(
      @Nullable GrpcMessenger own, Choice choice, String scheme, TransportSettings settings) {
    MessengerLease lease;
    try {
      lease = own != null ? own.lease() : DefaultMessengers.forChannel(choice);
    } catch (IOException e) {
      throw new UncheckedIOException(e.getMessage(), e);
    }
    return new ClientTransports(
        lease,
        scheme,
        settings,
        credentials ->
            Security.of(credentials)
                .map(
                    other ->
                        new SwapChannelCredentialsResult(
                            newTransports(
                                null,
                                new Choice(other.security(), choice.settings()),
                                scheme,
                                settings),
                            other.calls()))
                .orElse(null));
  }
}
