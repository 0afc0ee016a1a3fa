package org.cuttle.ratis;

import org.apache.ratis.statemachine.RaftSnapshotBaseTest;

/**
 * The quick one of {@link RatisSuites}: votes, appends, writes, restarts, snapshots and a change of
 * peers.
 */
class RatisSnapshotTest extends RaftSnapshotBaseTest<CuttleCluster> implements CuttleCluster.User {}
