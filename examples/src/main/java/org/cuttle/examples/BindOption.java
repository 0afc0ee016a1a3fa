package org.cuttle.examples;

import org.cuttle.Address;
import picocli.CommandLine.Option;

/** Where a program listens. */
final class BindOption {
  @Option(
      names = "--bind",
      paramLabel = "URI",
      description = "tcp://host:port, rdma://host:port or host:port. Default: tcp://127.0.0.1:0.")
  Address address = Address.parse("tcp://127.0.0.1:0");
}
