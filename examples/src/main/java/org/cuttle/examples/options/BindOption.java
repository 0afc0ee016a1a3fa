package org.cuttle.examples.options;

import org.cuttle.Address;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** Where a program listens. */
public final class BindOption {
  @Option(
      names = "--bind",
      paramLabel = "URI",
      description =
          "host:port, alone or after tcp://, rdma:// or shm://. Default: tcp://127.0.0.1:0.")
  @Nullable Address address;

  public Address orLoopback() {
    return address != null ? address : Address.parse("tcp://127.0.0.1:0");
  }
}
