package org.cuttle.ratis;

import org.apache.ratis.conf.Parameters;
import org.apache.ratis.rpc.RpcFactory;
import org.apache.ratis.rpc.RpcType;
import org.jspecify.annotations.Nullable;

/**
 * Makes Apache Ratis use Cuttle as its transport. Call {@code
 * RaftConfigKeys.Rpc.setType(properties, new CuttleRpcType())} on servers and clients alike. The
 * constants here are optional keys for the same properties.
 *
 * <p>If TLS is configured for Ratis's gRPC transport, Cuttle uses that configuration. If Cuttle
 * cannot honour it, building the server or the client fails. Any thread may call this class.
 */
public class CuttleRpcType implements RpcType {
  /**
   * The key for the transport to use: {@code tcp}, {@code rdma} or {@code shm}. Default: the best
   * that works.
   */
  public static final String SCHEME_KEY = "raft.cuttle.scheme";

  /**
   * The key for the address that a server listens on, as {@code host:port}. Default: where its gRPC
   * or Netty transport would; or else its own address in its groups; or else any free port on
   * loopback.
   */
  public static final String ADDRESS_KEY = "raft.cuttle.server.address";

  /**
   * The key for the path of a file of Cuttle's settings, as {@link
   * org.cuttle.MessengerBuilder#configure(java.nio.file.Path)} reads it. If that file configures
   * TLS, the TLS that is configured for gRPC is ignored.
   */
  public static final String SETTINGS_KEY = "raft.cuttle.settings";

  /**
   * Returns the name of this class, because Ratis stores the name in its properties and later makes
   * a new instance from it.
   */
  @Override
  public String name() {
    return getClass().getName();
  }

  @Override
  public RpcFactory newFactory(@Nullable Parameters parameters) {
    return new Factory(this, parameters == null ? new Parameters() : parameters);
  }
}
