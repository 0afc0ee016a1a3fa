package org.cuttle.ratis;

import org.apache.ratis.RaftConfigKeys;
import org.apache.ratis.RaftTestUtil;
import org.apache.ratis.conf.Parameters;
import org.apache.ratis.conf.RaftProperties;
import org.apache.ratis.protocol.RaftGroup;
import org.apache.ratis.protocol.RaftPeerId;
import org.apache.ratis.server.impl.BlockRequestHandlingInjection;
import org.apache.ratis.server.impl.DelayLocalExecutionInjection;
import org.apache.ratis.server.impl.MiniRaftCluster;
import org.junit.jupiter.api.AfterEach;

/** Ratis's own test cluster, on Cuttle. */
public final class CuttleCluster extends MiniRaftCluster.RpcBase {
  static final DelayLocalExecutionInjection DELAYS =
      new DelayLocalExecutionInjection(ServerRpc.SEND_SERVER_REQUEST);

  static final Factory<CuttleCluster> FACTORY =
      new Factory<>() {
        @Override
        public CuttleCluster newCluster(
            String[] ids, String[] listeners, RaftProperties properties) {
          RaftConfigKeys.Rpc.setType(properties, new CuttleRpcType());
          return new CuttleCluster(ids, listeners, properties);
        }
      };

  /** Gives one of Ratis's suites this cluster. */
  interface User extends Factory.Get<CuttleCluster> {
    @Override
    default Factory<CuttleCluster> getFactory() {
      return FACTORY;
    }

    @AfterEach
    default void liftInjections() {
      BlockRequestHandlingInjection.getInstance().unblockAll();
      DELAYS.clear();
    }
  }

  private CuttleCluster(String[] ids, String[] listeners, RaftProperties properties) {
    super(ids, listeners, properties, null);
  }

  @Override
  protected Parameters setPropertiesAndInitParameters(
      RaftPeerId id, RaftGroup group, RaftProperties properties) {
    properties.set(CuttleRpcType.ADDRESS_KEY, "localhost:" + getPort(id, group));
    return null;
  }

  @Override
  protected void blockQueueAndSetDelay(String leader, int millis) throws InterruptedException {
    RaftTestUtil.blockQueueAndSetDelay(getServers(), DELAYS, leader, millis, getTimeoutMax());
  }
}
