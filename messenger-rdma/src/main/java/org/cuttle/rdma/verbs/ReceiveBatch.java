package org.cuttle.rdma.verbs;

/** A chain of {@code ibv_recv_wr}. Each has one buffer, and that buffer's address for its id. */
public final class ReceiveBatch extends Structs {
  public static final int CAPACITY = Completions.CAPACITY;

  private static final int STRIDE = Abi.RECV_WR_BYTES + Abi.SGE_BYTES;

  private int count;

  public ReceiveBatch(int bufferBytes, int localKey) {
    super(CAPACITY * STRIDE);
    for (int at = 0; at < CAPACITY * STRIDE; at += STRIDE) {
      int piece = at + Abi.RECV_WR_BYTES;
      memory.putLong(at + Abi.RECV_WR_SG_LIST, address() + piece);
      memory.putInt(at + Abi.RECV_WR_NUM_SGE, 1);
      memory.putInt(piece + Abi.SGE_LENGTH, bufferBytes);
      memory.putInt(piece + Abi.SGE_LKEY, localKey);
    }
  }

  public int count() {
    return count;
  }

  public long id(int index) {
    return memory.getLong(index * STRIDE + Abi.RECV_WR_ID);
  }

  /** Unlinks the requests, so that each ends the chain until another is added behind it. */
  public void clear() {
    while (count > 1) {
      memory.putLong((--count - 1) * STRIDE + Abi.RECV_WR_NEXT, 0);
    }
    count = 0;
  }

  public void add(long bufferAddress) {
    int at = count * STRIDE;
    if (count > 0) {
      memory.putLong(at - STRIDE + Abi.RECV_WR_NEXT, address() + at);
    }
    memory.putLong(at + Abi.RECV_WR_ID, bufferAddress);

    memory.putLong(at + Abi.RECV_WR_BYTES + Abi.SGE_ADDRESS, bufferAddress);
    count++;
  }
}
