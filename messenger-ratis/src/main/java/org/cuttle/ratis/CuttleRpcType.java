package org.cuttle.ratis;

import org.apache.ratis.client.ClientFactory;
import org.apache.ratis.client.RaftClientRpc;
import org.apache.ratis.conf.Parameters;
import org.apache.ratis.conf.RaftProperties;
import org.apache.ratis.protocol.ClientId;
import org.apache.ratis.rpc.RpcFactory;
import org.apache.ratis.rpc.RpcType;
import org.apache.ratis.server.RaftServer;
import org.apache.ratis.server.RaftServerRpc;
import org.apache.ratis.server.ServerFactory;
import org.jspecify.annotations.Nullable;

/**
 * Cuttle as a Ratis transport: {@code RaftConfigKeys.Rpc.setType(properties, new CuttleRpcType())},
 * on servers and clients alike. The keys here are optional. Any thread may call it.
 */
public class CuttleRpcType implements RpcType, ServerFactory, ClientFactory {
  /** {@code tcp}, {@code rdma} or {@code shm}. Default: the best that works. */
  public static final String SCHEME_KEY = "raft.cuttle.scheme";

  /**
   * Where a server listens, as {@code host:port}. Default: where its gRPC or Netty transport would;
   * or else its own address in its groups; or else any free port on loopback.
   */
  public static final String ADDRESS_KEY = "raft.cuttle.server.address";

  /** A file of Cuttle's settings, such as those for TLS. */
  public static final String SETTINGS_KEY = "raft.cuttle.settings";

  /** Ratis makes the type anew from its name. */
  @Override
  public String name() {
    return getClass().getName();
  }

  @Override
  public RpcFactory newFactory(@Nullable Parameters parameters) {
    return this;
  }

  @Override
  public RpcType getRpcType() {
    return this;
  }

  @Override
  public RaftServerRpc newRaftServerRpc(RaftServer server) {
    return new ServerRpc(server, new Peers(server.getProperties()));
  }

  @Override
  public RaftClientRpc newRaftClientRpc(ClientId client, RaftProperties properties) {
    return new ClientRpc(client, properties);
  }
}
