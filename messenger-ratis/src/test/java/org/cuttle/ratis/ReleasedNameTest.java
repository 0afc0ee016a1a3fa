package org.cuttle.ratis;

import static org.assertj.core.api.Assertions.assertThat;

import org.apache.ratis.rpc.RpcType;
import org.junit.jupiter.api.Test;

class ReleasedNameTest {
  @Test
  void ratisFindsTheTransportByItsFirstName() {
    String released = "org.cuttle.examples.ratis.CuttleRpcType";
    assertThat(RpcType.valueOf(released).newFactory(null)).isInstanceOf(CuttleRpcType.class);
    assertThat(RpcType.valueOf(released).name()).isEqualTo(released);
  }
}
