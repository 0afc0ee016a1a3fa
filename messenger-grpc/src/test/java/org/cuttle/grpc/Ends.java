package org.cuttle.grpc;

import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannelBuilder;
import io.grpc.ServerBuilder;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import java.net.InetSocketAddress;
import java.util.List;
import org.cuttle.Address;

/** A transport under test. The suite sees nothing else of it. */
enum Ends {
  NETTY,
  CUTTLE,
  CUTTLE_WITH_TLS;

  /** Set in the guest that scripts/roce-vm boots, where Cuttle then runs over RDMA. */
  static final String ROCE_ADDRESS = System.getenv("ROCE_ADDR");

  static final String HOST = ROCE_ADDRESS == null ? "127.0.0.1" : ROCE_ADDRESS;
  static final String SCHEME = ROCE_ADDRESS == null ? "tcp" : "rdma";

  /** Long enough for an emulated processor. No passing test waits it out. */
  static final long PATIENCE_SECONDS = ROCE_ADDRESS == null ? 20 : 200;

  static List<Ends> all() {
    return ROCE_ADDRESS == null ? List.of(values()) : List.of(CUTTLE);
  }

  ServerBuilder<?> server(int port) {
    return switch (this) {
      case NETTY -> NettyServerBuilder.forAddress(new InetSocketAddress(HOST, port));
      case CUTTLE -> CuttleServerBuilder.forAddress(new Address(SCHEME, HOST, port));
      case CUTTLE_WITH_TLS ->
          CuttleServerBuilder.forAddress(new Address(SCHEME, HOST, port), SelfSigned.SERVER);
    };
  }

  ManagedChannelBuilder<?> channel(int port) {
    String target = (this == NETTY ? "" : "cuttle:" + SCHEME + "://") + HOST + ":" + port;
    return Grpc.newChannelBuilder(
        target, this == CUTTLE_WITH_TLS ? SelfSigned.CHANNEL : InsecureChannelCredentials.create());
  }
}
