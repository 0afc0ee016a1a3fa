package org.cuttle.ratis;

import org.apache.ratis.InstallSnapshotFromLeaderTests;
import org.apache.ratis.LinearizableReadTests;
import org.apache.ratis.RaftAsyncTests;
import org.apache.ratis.RaftBasicTests;
import org.apache.ratis.RaftExceptionBaseTest;
import org.apache.ratis.server.RaftServerConfigKeys;
import org.apache.ratis.server.impl.GroupInfoBaseTest;
import org.apache.ratis.server.impl.GroupManagementBaseTest;
import org.apache.ratis.server.impl.LeaderElectionTests;
import org.apache.ratis.server.impl.MiniRaftCluster;
import org.apache.ratis.server.impl.RaftReconfigurationBaseTest;
import org.apache.ratis.statemachine.SnapshotManagementTest;
import org.junit.jupiter.api.Test;

/** Ratis's transport-independent suites, over Cuttle. scripts/ratis-tests runs them. */
final class RatisSuites {
  private RatisSuites() {}

  static final class Basic extends RaftBasicTests<CuttleCluster> implements CuttleCluster.User {}

  static final class Election extends LeaderElectionTests<CuttleCluster>
      implements CuttleCluster.User {
    @Test
    @Override
    protected void testDisconnectLeader() throws Exception {
      super.testDisconnectLeader();
    }
  }

  static final class Reconfiguration extends RaftReconfigurationBaseTest<CuttleCluster>
      implements CuttleCluster.User {}

  static final class InstallSnapshot extends InstallSnapshotFromLeaderTests<CuttleCluster>
      implements CuttleCluster.User {
    @Test
    @Override
    public void testMultiFileInstallSnapshot() throws Exception {
      super.testMultiFileInstallSnapshot();
    }

    @Test
    @Override
    public void testSeparateSnapshotInstallPath() throws Exception {
      super.testSeparateSnapshotInstallPath();
    }

    @Test
    @Override
    public void testInstallSnapshotLeaderSwitch() throws Exception {
      super.testInstallSnapshotLeaderSwitch();
    }
  }

  static final class Async extends RaftAsyncTests<CuttleCluster> implements CuttleCluster.User {}

  static final class ReadIndex extends LinearizableReadTests<CuttleCluster>
      implements CuttleCluster.User {
    @Override
    public boolean isLeaderLeaseEnabled() {
      return false;
    }

    @Override
    public RaftServerConfigKeys.Read.ReadIndex.Type readIndexType() {
      return RaftServerConfigKeys.Read.ReadIndex.Type.COMMIT_INDEX;
    }
  }

  static final class GroupManagement extends GroupManagementBaseTest {
    @Override
    public MiniRaftCluster.Factory<CuttleCluster> getClusterFactory() {
      return CuttleCluster.FACTORY;
    }
  }

  static final class GroupInfo extends GroupInfoBaseTest<CuttleCluster>
      implements CuttleCluster.User {}

  static final class SnapshotManagement extends SnapshotManagementTest<CuttleCluster>
      implements CuttleCluster.User {}

  static final class Exceptions extends RaftExceptionBaseTest<CuttleCluster>
      implements CuttleCluster.User {}
}
