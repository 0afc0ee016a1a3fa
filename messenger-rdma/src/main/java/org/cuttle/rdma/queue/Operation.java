package org.cuttle.rdma.queue;

import java.util.Locale;
import org.cuttle.rdma.verbs.Abi;

/** The kinds of work in a send queue. */
public enum Operation {
  SEND(Abi.IBV_WR_SEND_WITH_IMM),
  SEND_AND_INVALIDATE(Abi.IBV_WR_SEND_WITH_INV),
  READ(Abi.IBV_WR_RDMA_READ),
  WRITE(Abi.IBV_WR_RDMA_WRITE),
  BIND(Abi.IBV_WR_BIND_MW),
  INVALIDATE(Abi.IBV_WR_LOCAL_INV);

  final int opcode;
  public final String label = name().toLowerCase(Locale.ROOT);

  Operation(int opcode) {
    this.opcode = opcode;
  }
}
