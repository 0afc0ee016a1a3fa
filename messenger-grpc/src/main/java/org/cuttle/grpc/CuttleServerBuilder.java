package org.cuttle.grpc;

import static java.util.Objects.requireNonNull;

import io.grpc.BinaryLog;
import io.grpc.BindableService;
import io.grpc.CompressorRegistry;
import io.grpc.DecompressorRegistry;
import io.grpc.HandlerRegistry;
import io.grpc.InsecureServerCredentials;
import io.grpc.Server;
import io.grpc.ServerBuilder;
import io.grpc.ServerCallExecutorSupplier;
import io.grpc.ServerCredentials;
import io.grpc.ServerInterceptor;
import io.grpc.ServerServiceDefinition;
import io.grpc.ServerStreamTracer;
import io.grpc.ServerTransportFilter;
import java.io.File;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import org.cuttle.Address;
import org.cuttle.grpc.call.CallSettings;
import org.cuttle.grpc.call.MessengerLease;
import org.cuttle.grpc.server.CuttleServer;
import org.cuttle.grpc.server.ServerSettings;
import org.jspecify.annotations.Nullable;

/**
 * Builds a {@link Server} for Cuttle's channels. It does not speak HTTP/2. An option that Cuttle
 * cannot honour throws {@link UnsupportedOperationException}, and says why. One thread at a time
 * may use it.
 */
public final class CuttleServerBuilder extends ServerBuilder<CuttleServerBuilder> {
  private static final String NEEDS_AUTHORITIES =
      "its TLS has a certificate at both ends, so give forPort some TlsServerCredentials";
  private static final String NO_AGEING = "a session lasts until one end closes it";

  private final MessengerLease.Source source;
  private final Map<String, ServerServiceDefinition> services = new LinkedHashMap<>();
  private final List<ServerInterceptor> interceptors = new ArrayList<>();
  private final List<ServerTransportFilter> filters = new ArrayList<>();
  private final List<ServerStreamTracer.Factory> tracers = new ArrayList<>();
  private CallSettings calls = CallSettings.defaults();
  private @Nullable HandlerRegistry fallback;

  private CuttleServerBuilder(MessengerLease.Source source) {
    this.source = source;
  }

  /**
   * Starts on a server with no TLS, on every address of this host and every transport that works.
   * Port 0 picks a free one.
   */
  public static CuttleServerBuilder forPort(int port) {
    return forPort(port, InsecureServerCredentials.create());
  }

  /** As {@link #forPort(int)}, with gRPC's insecure or TLS credentials. */
  public static CuttleServerBuilder forPort(int port, ServerCredentials credentials) {
    return forAddress(new Address("", "0.0.0.0", port), credentials);
  }

  /** Starts on a server with no TLS on one address, which may name its transport. */
  public static CuttleServerBuilder forAddress(Address address) {
    return forAddress(address, InsecureServerCredentials.create());
  }

  /** As {@link #forAddress(Address)}, with gRPC's insecure or TLS credentials. */
  public static CuttleServerBuilder forAddress(Address address, ServerCredentials credentials) {
    requireNonNull(address);
    Security security = Security.of(credentials);
    return new CuttleServerBuilder(() -> DefaultMessengers.forServer(address, security));
  }

  /**
   * Starts on a server on a messenger of the application's, with its addresses, its settings and
   * its TLS.
   */
  public static CuttleServerBuilder forMessenger(GrpcMessenger messenger) {
    requireNonNull(messenger);
    return new CuttleServerBuilder(() -> messenger.lease(_ -> {}));
  }

  @Override
  public CuttleServerBuilder directExecutor() {
    return executor(Runnable::run);
  }

  @Override
  public CuttleServerBuilder executor(@Nullable Executor executor) {
    calls = calls.withExecutor(executor);
    return this;
  }

  @Override
  public CuttleServerBuilder addService(ServerServiceDefinition service) {
    services.put(service.getServiceDescriptor().getName(), service);
    return this;
  }

  @Override
  public CuttleServerBuilder addService(BindableService service) {
    return addService(service.bindService());
  }

  @Override
  public CuttleServerBuilder intercept(ServerInterceptor interceptor) {
    interceptors.add(requireNonNull(interceptor));
    return this;
  }

  /** A filter hears of a connection at its first call. */
  @Override
  public CuttleServerBuilder addTransportFilter(ServerTransportFilter filter) {
    filters.add(requireNonNull(filter));
    return this;
  }

  @Override
  public CuttleServerBuilder addStreamTracerFactory(ServerStreamTracer.Factory factory) {
    tracers.add(requireNonNull(factory));
    return this;
  }

  @Override
  public CuttleServerBuilder fallbackHandlerRegistry(@Nullable HandlerRegistry registry) {
    fallback = registry;
    return this;
  }

  @Override
  public CuttleServerBuilder decompressorRegistry(@Nullable DecompressorRegistry registry) {
    calls = calls.withDecompressors(registry);
    return this;
  }

  @Override
  public CuttleServerBuilder compressorRegistry(@Nullable CompressorRegistry registry) {
    calls = calls.withCompressors(registry);
    return this;
  }

  /** The messenger's {@code maxMessageSize} applies too. */
  @Override
  public CuttleServerBuilder maxInboundMessageSize(int bytes) {
    calls = calls.withMaxMessageBytes(bytes);
    return this;
  }

  /** Cuttle carries no more than 32 KiB, whatever this says. */
  @Override
  public CuttleServerBuilder maxInboundMetadataSize(int bytes) {
    calls = calls.withMaxMetadataBytes(bytes);
    return this;
  }

  /**
   * Has no effect: Cuttle always sends keepalives, and {@code silenceTimeout} says when a link is
   * dead.
   */
  @Override
  public CuttleServerBuilder keepAliveTime(long value, TimeUnit unit) {
    return this;
  }

  /** Has no effect, as {@link #keepAliveTime} has none. */
  @Override
  public CuttleServerBuilder keepAliveTimeout(long value, TimeUnit unit) {
    return this;
  }

  /** Has no effect, as {@link #keepAliveTime} has none. */
  @Override
  public CuttleServerBuilder permitKeepAliveTime(long value, TimeUnit unit) {
    return this;
  }

  /** Has no effect, as {@link #keepAliveTime} has none. */
  @Override
  public CuttleServerBuilder permitKeepAliveWithoutCalls(boolean permit) {
    return this;
  }

  @Override
  public CuttleServerBuilder useTransportSecurity(File chain, File key) {
    return refuse("useTransportSecurity", NEEDS_AUTHORITIES);
  }

  @Override
  public CuttleServerBuilder useTransportSecurity(InputStream chain, InputStream key) {
    return refuse("useTransportSecurity", NEEDS_AUTHORITIES);
  }

  @Override
  public CuttleServerBuilder handshakeTimeout(long value, TimeUnit unit) {
    return refuse("handshakeTimeout", "set it on a messenger, and use forMessenger");
  }

  @Override
  public CuttleServerBuilder maxConnectionIdle(long value, TimeUnit unit) {
    return refuse("maxConnectionIdle", NO_AGEING);
  }

  @Override
  public CuttleServerBuilder maxConnectionAge(long value, TimeUnit unit) {
    return refuse("maxConnectionAge", NO_AGEING);
  }

  @Override
  public CuttleServerBuilder maxConnectionAgeGrace(long value, TimeUnit unit) {
    return refuse("maxConnectionAgeGrace", NO_AGEING);
  }

  @Override
  public CuttleServerBuilder callExecutor(ServerCallExecutorSupplier supplier) {
    return refuse("callExecutor", "all calls use the server's executor");
  }

  @Override
  public CuttleServerBuilder setBinaryLog(BinaryLog log) {
    return refuse("setBinaryLog", "use an interceptor");
  }

  @Override
  public Server build() {
    return new CuttleServer(
        new ServerSettings(
            calls,
            List.copyOf(services.values()),
            fallback,
            List.copyOf(interceptors),
            List.copyOf(filters),
            List.copyOf(tracers)),
        source);
  }

  private static CuttleServerBuilder refuse(String option, String why) {
    throw new UnsupportedOperationException(
        "gRPC on Cuttle does not have " + option + ": " + why + ".");
  }
}
