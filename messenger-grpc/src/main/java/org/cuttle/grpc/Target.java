package org.cuttle.grpc;

import io.grpc.CallCredentials;
import io.grpc.ChannelCredentials;
import io.grpc.NameResolverRegistry;
import io.grpc.internal.ManagedChannelImplBuilder;
import io.grpc.internal.ManagedChannelImplBuilder.ClientTransportFactoryBuilder;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.regex.Pattern;
import org.cuttle.Address;
import org.jspecify.annotations.Nullable;

/**
 * The server that a channel is to reach, parsed from the address or the target string that the
 * application gave. Immutable.
 *
 * @param scheme the transport to dial with, or empty for the best that works
 * @param name the target as gRPC's name resolvers know it
 * @param direct the address to dial, if no name resolver is to be asked. It is set if the
 *     application gave a socket address, or if gRPC's own resolver would refuse the host. That
 *     resolver refuses a name with an underscore, such as container tools make, so Cuttle resolves
 *     those names itself
 */
record Target(String scheme, String name, @Nullable InetSocketAddress direct) {
  private static final Pattern PREFIX = Pattern.compile("^cuttle:/{0,3}", Pattern.CASE_INSENSITIVE);
  private static final Pattern DNS = Pattern.compile("^dns:///", Pattern.CASE_INSENSITIVE);

  static Target of(Address address) {
    String name = new Address("", address.host(), address.port()).toString();
    return new Target(
        address.scheme(),
        name,
        address.host().contains(":") || URI.create("//" + name).getHost() != null
            ? null
            : InetSocketAddress.createUnresolved(address.host(), address.port()));
  }

  static Target of(InetSocketAddress address) {
    return new Target(
        "", new Address("", address.getHostString(), address.getPort()).toString(), address);
  }

  /**
   * Parses a target string. Its scheme is taken for one of Cuttle's transports, unless one of
   * gRPC's name resolvers has that scheme.
   */
  static Target of(String text) {
    String name = PREFIX.matcher(text).replaceFirst("");
    Target other = new Target("", name, null);
    Address address;
    try {
      address = Address.parse(DNS.matcher(name).replaceFirst(""));
    } catch (IllegalArgumentException isForResolver) {
      return other;
    }
    if (address.scheme().isEmpty()) {
      Target plain = of(address);
      return plain.direct() == null ? other : plain;
    }
    return NameResolverRegistry.getDefaultRegistry().getProviderForScheme(address.scheme()) == null
        ? of(address)
        : other;
  }

  ManagedChannelImplBuilder newBuilder(
      @Nullable ChannelCredentials credentials,
      @Nullable CallCredentials calls,
      ClientTransportFactoryBuilder transports) {
    return direct == null
        ? new ManagedChannelImplBuilder(name, credentials, calls, transports, null)
        : new ManagedChannelImplBuilder(direct, name, credentials, calls, transports, null);
  }
}
