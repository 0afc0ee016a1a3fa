package org.cuttle.grpc;

import static java.util.Objects.requireNonNull;

import io.grpc.BinaryLog;
import io.grpc.ChannelCredentials;
import io.grpc.ClientInterceptor;
import io.grpc.ClientTransportFilter;
import io.grpc.CompressorRegistry;
import io.grpc.DecompressorRegistry;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.NameResolver;
import io.grpc.ProxyDetector;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import org.cuttle.Address;
import org.cuttle.grpc.call.CallSettings;
import org.cuttle.grpc.client.ChannelSettings;
import org.cuttle.grpc.client.CuttleChannel;
import org.jspecify.annotations.Nullable;

/**
 * Builds a {@link ManagedChannel} to one Cuttle server. It does not speak HTTP/2. An option that
 * Cuttle cannot honour throws {@link UnsupportedOperationException}, and says why. One thread at a
 * time may use it.
 */
public final class CuttleChannelBuilder extends ManagedChannelBuilder<CuttleChannelBuilder> {
  private static final Pattern PREFIX =
      Pattern.compile("^(?:cuttle:/{0,3}|dns:///)", Pattern.CASE_INSENSITIVE);
  private static final Duration MAX_IDLE_TIMEOUT = Duration.ofDays(365);
  private static final String ONE_ADDRESS =
      "a channel has one address, and no name resolver, load balancer or service config";

  private final Address address;
  private final List<ClientInterceptor> interceptors = new ArrayList<>();
  private CallSettings calls = CallSettings.defaults();
  private String authority;
  private @Nullable String userAgent;
  private Duration idleTimeout = Duration.ofMinutes(30);
  private @Nullable Security security;
  private @Nullable GrpcMessenger messenger;

  private CuttleChannelBuilder(Address address) {
    this.address = address;
    this.authority = new Address("", address.host(), address.port()).toString();
  }

  /** Starts on a channel that uses the best transport that works. */
  public static CuttleChannelBuilder forAddress(String host, int port) {
    return forAddress(new Address("", host, port));
  }

  /** As {@link #forAddress(String, int)}, with gRPC's insecure or TLS credentials. */
  public static CuttleChannelBuilder forAddress(
      String host, int port, ChannelCredentials credentials) {
    return forAddress(host, port).credentials(credentials);
  }

  /** Starts on a channel to an address, which may name its transport. */
  public static CuttleChannelBuilder forAddress(Address address) {
    return new CuttleChannelBuilder(address);
  }

  /**
   * Starts on a channel to {@code host:port} or {@code rdma://host:port}. Either may follow {@code
   * cuttle:}, and the first {@code cuttle:///}.
   */
  public static CuttleChannelBuilder forTarget(String target) {
    return forAddress(Address.parse(PREFIX.matcher(target).replaceFirst("")));
  }

  /** As {@link #forTarget(String)}, with gRPC's insecure or TLS credentials. */
  public static CuttleChannelBuilder forTarget(String target, ChannelCredentials credentials) {
    return forTarget(target).credentials(credentials);
  }

  /**
   * Runs on a messenger of the application's, with its settings and its TLS. Without this, channels
   * share one that has defaults.
   */
  public CuttleChannelBuilder messenger(GrpcMessenger messenger) {
    this.messenger = requireNonNull(messenger);
    return this;
  }

  @Override
  public CuttleChannelBuilder usePlaintext() {
    if (security instanceof Security.Credentials) {
      throw new IllegalStateException("Cannot change security when using ChannelCredentials");
    }
    security = new Security.Plaintext();
    return this;
  }

  @Override
  public CuttleChannelBuilder directExecutor() {
    return executor(Runnable::run);
  }

  @Override
  public CuttleChannelBuilder executor(@Nullable Executor executor) {
    calls = calls.withExecutor(executor);
    return this;
  }

  @Override
  public CuttleChannelBuilder intercept(List<ClientInterceptor> added) {
    interceptors.addAll(added);
    return this;
  }

  @Override
  public CuttleChannelBuilder intercept(ClientInterceptor... added) {
    return intercept(List.of(added));
  }

  @Override
  protected CuttleChannelBuilder interceptWithTarget(InterceptorFactory factory) {
    return intercept(factory.newInterceptor("cuttle:///" + authority));
  }

  @Override
  public CuttleChannelBuilder userAgent(@Nullable String userAgent) {
    this.userAgent = userAgent;
    return this;
  }

  /**
   * Sets what the server sees as the authority. A certificate is still checked against the address.
   */
  @Override
  public CuttleChannelBuilder overrideAuthority(String authority) {
    this.authority = requireNonNull(authority);
    return this;
  }

  @Override
  public CuttleChannelBuilder decompressorRegistry(@Nullable DecompressorRegistry registry) {
    calls = calls.withDecompressors(registry);
    return this;
  }

  @Override
  public CuttleChannelBuilder compressorRegistry(@Nullable CompressorRegistry registry) {
    calls = calls.withCompressors(registry);
    return this;
  }

  /** The messenger's {@code maxMessageSize} applies too. */
  @Override
  public CuttleChannelBuilder maxInboundMessageSize(int bytes) {
    calls = calls.withMaxMessageBytes(bytes);
    return this;
  }

  /** Cuttle carries no more than 32 KiB, whatever this says. */
  @Override
  public CuttleChannelBuilder maxInboundMetadataSize(int bytes) {
    calls = calls.withMaxMetadataBytes(bytes);
    return this;
  }

  @Override
  public CuttleChannelBuilder idleTimeout(long value, TimeUnit unit) {
    if (value <= 0) {
      throw new IllegalArgumentException("The idle time-out must be positive");
    }
    idleTimeout =
        Duration.ofMillis(Math.clamp(unit.toMillis(value), 1000, MAX_IDLE_TIMEOUT.toMillis()));
    return this;
  }

  /**
   * Has no effect: Cuttle always sends keepalives, and {@code silenceTimeout} says when a link is
   * dead.
   */
  @Override
  public CuttleChannelBuilder keepAliveTime(long value, TimeUnit unit) {
    return this;
  }

  /** Has no effect, as {@link #keepAliveTime} has none. */
  @Override
  public CuttleChannelBuilder keepAliveTimeout(long value, TimeUnit unit) {
    return this;
  }

  /** Has no effect, as {@link #keepAliveTime} has none. */
  @Override
  public CuttleChannelBuilder keepAliveWithoutCalls(boolean enable) {
    return this;
  }

  /** Has no effect: a call that no server has seen is always tried again, and no other is. */
  @Override
  public CuttleChannelBuilder enableRetry() {
    return this;
  }

  /** Has no effect, as {@link #enableRetry} has none. */
  @Override
  public CuttleChannelBuilder disableRetry() {
    return this;
  }

  /** Has no effect: no service config is ever looked up. */
  @Override
  public CuttleChannelBuilder disableServiceConfigLookUp() {
    return this;
  }

  /** Takes only {@code pick_first}. */
  @Override
  public CuttleChannelBuilder defaultLoadBalancingPolicy(String policy) {
    return policy.equals("pick_first")
        ? this
        : refuse("the load-balancing policy " + policy, ONE_ADDRESS);
  }

  @Override
  public CuttleChannelBuilder defaultServiceConfig(@Nullable Map<String, ?> config) {
    return config == null ? this : refuse("defaultServiceConfig", ONE_ADDRESS);
  }

  @Deprecated
  @Override
  public CuttleChannelBuilder nameResolverFactory(NameResolver.Factory factory) {
    return refuse("nameResolverFactory", ONE_ADDRESS);
  }

  @Override
  public <X> CuttleChannelBuilder setNameResolverArg(NameResolver.Args.Key<X> key, X value) {
    return refuse("setNameResolverArg", ONE_ADDRESS);
  }

  @Override
  public CuttleChannelBuilder offloadExecutor(Executor executor) {
    return refuse("offloadExecutor", ONE_ADDRESS);
  }

  @Override
  public CuttleChannelBuilder maxRetryAttempts(int attempts) {
    return refuseRetries("maxRetryAttempts");
  }

  @Override
  public CuttleChannelBuilder maxHedgedAttempts(int attempts) {
    return refuseRetries("maxHedgedAttempts");
  }

  @Override
  public CuttleChannelBuilder retryBufferSize(long bytes) {
    return refuseRetries("retryBufferSize");
  }

  @Override
  public CuttleChannelBuilder perRpcBufferLimit(long bytes) {
    return refuseRetries("perRpcBufferLimit");
  }

  @Override
  public CuttleChannelBuilder proxyDetector(ProxyDetector detector) {
    return refuse("proxyDetector", "it does not speak HTTP, so it cannot use a proxy");
  }

  @Override
  public CuttleChannelBuilder addTransportFilter(ClientTransportFilter filter) {
    return refuse("addTransportFilter", "use an interceptor");
  }

  @Override
  public CuttleChannelBuilder setBinaryLog(BinaryLog log) {
    return refuse("setBinaryLog", "use an interceptor");
  }

  @Override
  public CuttleChannelBuilder maxTraceEvents(int events) {
    return refuse("maxTraceEvents", "use Messenger.dump() in place of channelz");
  }

  @Override
  public CuttleChannelBuilder useTransportSecurity() {
    return refuse(
        "useTransportSecurity",
        "its TLS has a certificate at both ends, so give forAddress some TlsChannelCredentials");
  }

  /**
   * Throws unless it was told how to secure its links, since gRPC's builders would then use TLS.
   */
  @Override
  public ManagedChannel build() {
    ChannelSettings settings =
        new ChannelSettings(
            address, authority, userAgent, idleTimeout, calls, List.copyOf(interceptors));
    if (messenger != null) {
      if (security instanceof Security.Credentials) {
        throw new IllegalStateException(
            "A messenger has its own TLS. Give the channel either credentials or a messenger.");
      }
      return CuttleChannel.open(settings, messenger.lease(_ -> {}));
    }
    if (security == null) {
      throw new IllegalStateException(
          "Say how to secure this channel: call usePlaintext(), or give it credentials or a messenger.");
    }
    try {
      return CuttleChannel.open(settings, DefaultMessengers.forChannel(security));
    } catch (IOException e) {
      throw new UncheckedIOException(e.getMessage(), e);
    }
  }

  private CuttleChannelBuilder credentials(ChannelCredentials credentials) {
    security = Security.of(credentials);
    return this;
  }

  private static CuttleChannelBuilder refuseRetries(String option) {
    return refuse(
        option, "a broken link resumes, and only a call that no server has seen is tried again");
  }

  private static CuttleChannelBuilder refuse(String option, String why) {
    throw new UnsupportedOperationException(
        "gRPC on Cuttle does not have " + option + ": " + why + ".");
  }
}
