package org.cuttle.ratis;

import org.apache.ratis.client.ClientFactory;
import org.apache.ratis.client.RaftClientRpc;
import org.apache.ratis.conf.Parameters;
import org.apache.ratis.conf.RaftProperties;
import org.apache.ratis.protocol.ClientId;
import org.apache.ratis.rpc.RpcType;
import org.apache.ratis.server.RaftServer;
import org.apache.ratis.server.RaftServerRpc;
import org.apache.ratis.server.ServerFactory;

/**
 * Makes the transports of the servers and clients that have one set of parameters. Any thread may
 * call it.
 */
record Factory(RpcType type, Parameters parameters) implements ServerFactory, ClientFactory {
  /**
   * The parameter for a hook that is given gRPC's server builder, and may add TLS or checks on
   * callers. Cuttle cannot run the hook, and ignoring it could leave a server unprotected, so a
   * server that has one is refused.
   */
  private static final String CUSTOMIZER = "raft.grpc.server.services.customizer";

  @Override
  public RpcType getRpcType() {
    return type;
  }

  @Override
  public RaftServerRpc newRaftServerRpc(RaftServer server) {
    if (parameters.get(CUSTOMIZER, Object.class) != null) {
      throw new IllegalArgumentException(
          "Cuttle cannot apply "
              + CUSTOMIZER
              + ", because it runs no gRPC server. Remove that parameter. If the customizer sets up TLS, set raft.grpc.tls.conf in its place.");
    }
    return new ServerRpc(server, new Peers(server.getProperties(), GrpcTls.ofServer(parameters)));
  }

  @Override
  public RaftClientRpc newRaftClientRpc(ClientId client, RaftProperties properties) {
    return new ClientRpc(client, properties, new Peers(properties, GrpcTls.ofClient(parameters)));
  }
}
