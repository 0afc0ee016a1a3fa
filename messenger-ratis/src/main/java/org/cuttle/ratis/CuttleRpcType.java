package org.cuttle.ratis;

import org.apache.ratis.conf.Parameters;
import org.apache.ratis.rpc.RpcFactory;
import org.apache.ratis.rpc.RpcType;
import org.jspecify.annotations.Nullable;

/**
 * Cuttle as a Ratis transport: {@code RaftConfigKeys.Rpc.setType(properties, new CuttleRpcType())},
 * on servers and clients alike. The keys here are optional. TLS that is configured for gRPC is
 * used, and a server or client whose TLS Cuttle cannot honour fails when it is built. Any thread
 * may call it.
 */
public class CuttleRpcType implements RpcType {
  /** {@code tcp}, {@code rdma} or {@code shm}. Default: the best that works. */
  public static final String SCHEME_KEY = "raft.cuttle.scheme";

  /**
   * Where a server listens, as {@code host:port}. Default: where its gRPC or Netty transport would;
   * or else its own address in its groups; or else any free port on loopback.
   */
  public static final String ADDRESS_KEY = "raft.cuttle.server.address";

  /** A file of Cuttle's settings, whose TLS, if it has any, outranks gRPC's. */
  public static final String SETTINGS_KEY = "raft.cuttle.settings";

  /** Ratis makes the type anew from its name. */
  @Override
  public String name() {
    return getClass().getName();
  }

  @Override
  public RpcFactory newFactory(@Nullable Parameters parameters) {
    return new Factory(this, parameters == null ? new Parameters() : parameters);
  }
}
