package org.cuttle.grpc;

import io.grpc.EquivalentAddressGroup;
import io.grpc.NameResolver;
import io.grpc.NameResolverProvider;
import io.grpc.NameResolverRegistry;
import io.grpc.StatusOr;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Resolves {@code ports:///1,2,3} to those ports of the tests' host. */
final class Resolver extends NameResolverProvider {
  static {
    NameResolverRegistry.getDefaultRegistry().register(new Resolver());
  }

  private Resolver() {}

  static String targetOf(List<Integer> ports) {
    return "ports:///" + ports.stream().map(String::valueOf).collect(Collectors.joining(","));
  }

  @Override
  public NameResolver newNameResolver(URI target, NameResolver.Args arguments) {
    if (!getDefaultScheme().equals(target.getScheme())) {
      return null;
    }
    List<EquivalentAddressGroup> servers =
        Stream.of(target.getPath().substring(1).split(",", -1))
            .map(port -> new InetSocketAddress(Ends.HOST, Integer.parseInt(port)))
            .map(EquivalentAddressGroup::new)
            .toList();
    return new NameResolver() {
      @Override
      public String getServiceAuthority() {
        return Certificates.NAME;
      }

      @Override
      public void start(Listener2 listener) {
        listener.onResult(
            ResolutionResult.newBuilder().setAddressesOrError(StatusOr.fromValue(servers)).build());
      }

      @Override
      public void shutdown() {}
    };
  }

  @Override
  public String getDefaultScheme() {
    return "ports";
  }

  @Override
  protected boolean isAvailable() {
    return true;
  }

  @Override
  protected int priority() {
    return 1;
  }
}
