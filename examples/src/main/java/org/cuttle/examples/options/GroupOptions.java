package org.cuttle.examples.options;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.InetAddress;
import org.cuttle.Address;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Which group a program joins, and from where. */
public final class GroupOptions {
  @Parameters(
      index = "0",
      paramLabel = "GROUP",
      description = "udp://239.1.2.3:7000, or rdma:// with such an address.")
  @Nullable Address address;

  @Option(
      names = "--source",
      paramLabel = "IP",
      description = "The local address to use. Default: the one that the route to the group has.")
  @Nullable InetAddress source;

  @Mixin ConfigOption config = new ConfigOption();

  public Messenger start(String name) throws IOException {
    MessengerBuilder builder =
        ConfigOption.withoutListening(config.applyTo(Messenger.builder(name)));
    return (source == null ? builder : builder.sourceAddress(source)).start();
  }

  public Address address() {
    return requireNonNull(address);
  }
}
