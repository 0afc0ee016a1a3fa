package org.cuttle.grpc.client;

import io.grpc.ChannelCredentials;
import io.grpc.ChannelLogger;
import io.grpc.internal.AtomicBackoff;
import io.grpc.internal.ClientTransportFactory;
import io.grpc.internal.ConnectionClientTransport;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import java.util.regex.Pattern;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.Policy;
import org.cuttle.grpc.call.MessengerLease;
import org.cuttle.grpc.call.Timers;
import org.cuttle.grpc.call.TransportAttributes;
import org.cuttle.grpc.call.TransportSettings;
import org.jspecify.annotations.Nullable;

/** Makes one channel's transports, to the addresses that gRPC chooses. Any thread may call it. */
public final class ClientTransports implements ClientTransportFactory {
  /** All of an authority but its host. */
  private static final Pattern AROUND_HOST =
      Pattern.compile("^.*@\\[?|^\\[|].*$|(?<=^[^:]{0,255}):\\d*$");

  private final MessengerLease lease;
  private final String scheme;
  private final TransportSettings settings;
  private final Function<ChannelCredentials, @Nullable SwapChannelCredentialsResult> swap;
  private final AtomicBackoff keepAliveNanos;
  private final AtomicBoolean closed = new AtomicBoolean();

  /**
   * Takes over a lease.
   *
   * @param scheme the transport to dial with, or empty for the best that works
   * @param swap makes the transports of a load balancer's own channel
   */
  public ClientTransports(
      MessengerLease lease,
      String scheme,
      TransportSettings settings,
      Function<ChannelCredentials, @Nullable SwapChannelCredentialsResult> swap) {
    this.lease = lease;
    this.scheme = scheme;
    this.settings = settings;
    this.swap = swap;
    this.keepAliveNanos = new AtomicBackoff("keepAliveTimeNanos", settings.keepAliveNanos());
  }

  @Override
  public ConnectionClientTransport newClientTransport(
      SocketAddress server, ClientTransportOptions options, ChannelLogger logger) {
    AtomicBackoff.State keepAlive = keepAliveNanos.getState();
    String authority = options.getAuthority();
    SocketAddress proxied = options.getHttpConnectProxiedSocketAddress();
    return new ClientCallTransport(
        lease.router(),
        () -> dial(server, authority, proxied),
        server.toString(),
        options,
        settings.withKeepAlive(keepAlive.get()),
        keepAlive::backoff);
  }

  @Override
  public ScheduledExecutorService getScheduledExecutorService() {
    return Timers.SHARED;
  }

  @Override
  public @Nullable SwapChannelCredentialsResult swapChannelCredentials(
      ChannelCredentials credentials) {
    return swap.apply(credentials);
  }

  @Override
  public Collection<Class<? extends SocketAddress>> getSupportedSocketAddressTypes() {
    return List.of(InetSocketAddress.class);
  }

  @Override
  public void close() {
    if (!closed.getAndSet(true)) {
      lease.release().run();
    }
  }

  private Connection dial(SocketAddress server, String authority, @Nullable SocketAddress proxied) {
    if (proxied != null) {
      throw new IllegalArgumentException(
          ("Cannot reach %s through an HTTP proxy, since Cuttle does not speak HTTP. Add the host"
                  + " to http.nonProxyHosts, or give the builder proxyDetector(address -> null).")
              .formatted(server));
    }
    if (!(server instanceof InetSocketAddress socket)) {
      throw new IllegalArgumentException("Cannot reach " + server + ": it is not an IP address");
    }
    Address address = TransportAttributes.addressOf(scheme, socket);
    String name = AROUND_HOST.matcher(authority).replaceAll("");
    return lease
        .messenger()
        .connect(
            address, Policy.losslessClient().withLanes(1), name.isEmpty() ? address.host() : name);
  }
}
