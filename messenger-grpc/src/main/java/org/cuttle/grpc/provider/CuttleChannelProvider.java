package org.cuttle.grpc.provider;

import io.grpc.ChannelCredentials;
import io.grpc.ManagedChannelBuilder;
import io.grpc.ManagedChannelProvider;
import java.net.SocketAddress;
import java.nio.file.ProviderNotFoundException;
import java.util.Collection;
import java.util.Locale;
import org.cuttle.grpc.CuttleChannelBuilder;

/**
 * Lets gRPC's generic builder make a Cuttle channel for a target that starts with {@code cuttle:}.
 * It refuses every other target.
 */
public final class CuttleChannelProvider extends ManagedChannelProvider {
  public CuttleChannelProvider() {}

  @Override
  protected boolean isAvailable() {
    return true;
  }

  /**
   * The lowest, since the builders that take no credentials go to whichever provider has the
   * highest.
   */
  @Override
  protected int priority() {
    return 0;
  }

  @Override
  protected Collection<Class<? extends SocketAddress>> getSupportedSocketAddressTypes() {
    return CuttleSchemeProvider.ADDRESS_TYPES;
  }

  @Override
  protected ManagedChannelBuilder<?> builderForAddress(String host, int port) {
    throw new ProviderNotFoundException(notForCuttle(host + ":" + port));
  }

  @Override
  protected ManagedChannelBuilder<?> builderForTarget(String target) {
    if (!isForCuttle(target)) {
      throw new ProviderNotFoundException(notForCuttle(target));
    }
    return CuttleChannelBuilder.forTarget(target);
  }

  @Override
  protected NewChannelBuilderResult newChannelBuilder(
      String target, ChannelCredentials credentials) {
    return isForCuttle(target)
        ? NewChannelBuilderResult.channelBuilder(
            CuttleChannelBuilder.forTarget(target, credentials))
        : NewChannelBuilderResult.error(notForCuttle(target));
  }

  private static boolean isForCuttle(String target) {
    return target.toLowerCase(Locale.ROOT).startsWith(CuttleSchemeProvider.SCHEME + ":");
  }

  private static String notForCuttle(String target) {
    return "Nothing serves "
        + target
        + ". Start it with cuttle: to use Cuttle, or add a transport such as grpc-netty-shaded.";
  }
}
