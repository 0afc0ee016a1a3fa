package org.cuttle.grpc.provider;

import io.grpc.NameResolver;
import io.grpc.NameResolverProvider;
import java.net.SocketAddress;
import java.net.URI;
import java.util.Collection;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A name resolver provider whose only job is to steer {@code cuttle:} targets to Cuttle. gRPC's
 * generic builder picks a transport by the type of address that the target's resolver produces. So
 * this provider declares a type of address that only {@link CuttleChannelProvider} takes. No name
 * is ever resolved through it.
 */
public final class CuttleSchemeProvider extends NameResolverProvider {
  static final String SCHEME = "cuttle";
  static final List<Class<? extends SocketAddress>> ADDRESS_TYPES = List.of(CuttleAddress.class);

  private abstract static class CuttleAddress extends SocketAddress {}

  public CuttleSchemeProvider() {}

  @Override
  public String getDefaultScheme() {
    return SCHEME;
  }

  @Override
  public Collection<Class<? extends SocketAddress>> getProducedSocketAddressTypes() {
    return ADDRESS_TYPES;
  }

  @Override
  public @Nullable NameResolver newNameResolver(URI target, NameResolver.Args arguments) {
    if (SCHEME.equals(target.getScheme())) {
      throw new IllegalArgumentException(
          "Another transport was given a cuttle: target. Use Grpc.newChannelBuilder or CuttleChannelBuilder.");
    }
    return null;
  }

  @Override
  protected boolean isAvailable() {
    return true;
  }

  /** The lowest, so that a target with no scheme never comes here. */
  @Override
  protected int priority() {
    return 0;
  }
}
