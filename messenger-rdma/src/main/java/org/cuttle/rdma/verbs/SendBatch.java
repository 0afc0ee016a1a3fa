package org.cuttle.rdma.verbs;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Objects;

/** A chain of {@code ibv_send_wr}, each with its own scatter-gather list, for one doorbell. */
public final class SendBatch extends Structs {
  public static final int CAPACITY = 32;
  public static final int MAX_PIECES = 4;
  public static final int MAX_INLINE_BYTES = 192;

  /** Each request is followed by its scatter-gather list, and then by room for its inline bytes. */
  private static final int SPARE = Abi.SEND_WR_BYTES + MAX_PIECES * Abi.SGE_BYTES;

  private static final int STRIDE = SPARE + MAX_INLINE_BYTES;

  private int count;
  private int pieces;
  private int spareUsed;

  public SendBatch() {
    super(CAPACITY * STRIDE);
    for (int at = 0; at < CAPACITY * STRIDE; at += STRIDE) {
      memory.putLong(at + Abi.SEND_WR_SG_LIST, address() + at + Abi.SEND_WR_BYTES);
    }
  }

  public int count() {
    return count;
  }

  /** Returns the place in the chain of the request at {@code requestAddress}. */
  public int indexOf(long requestAddress) {
    return Math.clamp((requestAddress - address()) / STRIDE, 0, count);
  }

  public void clear() {
    count = 0;
  }

  /** Starts a request with no bytes. */
  public void add(long id, int opcode) {
    int at = count * STRIDE;
    if (count > 0) {
      memory.putLong(at - STRIDE + Abi.SEND_WR_NEXT, address() + at);
    }
    memory.putLong(at + Abi.SEND_WR_ID, id);
    memory.putLong(at + Abi.SEND_WR_NEXT, 0);
    memory.putInt(at + Abi.SEND_WR_NUM_SGE, 0);
    memory.putInt(at + Abi.SEND_WR_OPCODE, opcode);
    memory.putInt(at + Abi.SEND_WR_FLAGS, 0);
    memory.putInt(at + Abi.SEND_WR_IMMEDIATE, 0); // Soft-RoCE refuses a binding that has any.

    count++;
    pieces = 0;
    spareUsed = 0;
  }

  /** Adds bytes to the last request. They extend its last piece if they follow that directly. */
  public void addPiece(long address, int length, int localKey) {
    int next = last() + Abi.SEND_WR_BYTES + pieces * Abi.SGE_BYTES;
    int previous = next - Abi.SGE_BYTES;
    if (pieces > 0) {
      int previousLength = memory.getInt(previous + Abi.SGE_LENGTH);
      if (memory.getLong(previous + Abi.SGE_ADDRESS) + previousLength == address
          && memory.getInt(previous + Abi.SGE_LKEY) == localKey) {
        memory.putInt(previous + Abi.SGE_LENGTH, previousLength + length);
        return;
      }
    }
    Objects.checkIndex(pieces, MAX_PIECES);
    memory.putLong(next + Abi.SGE_ADDRESS, address);
    memory.putInt(next + Abi.SGE_LENGTH, length);
    memory.putInt(next + Abi.SGE_LKEY, localKey);
    memory.putInt(last() + Abi.SEND_WR_NUM_SGE, ++pieces);
  }

  public boolean isSignalled(int index) {
    return (memory.getInt(index * STRIDE + Abi.SEND_WR_FLAGS) & Abi.IBV_SEND_SIGNALED) != 0;
  }

  public long id(int index) {
    return memory.getLong(index * STRIDE + Abi.SEND_WR_ID);
  }

  public int length(int index) {
    int length = 0;
    for (int piece = 0; piece < memory.getInt(index * STRIDE + Abi.SEND_WR_NUM_SGE); piece++) {
      length +=
          memory.getInt(
              index * STRIDE + Abi.SEND_WR_BYTES + piece * Abi.SGE_BYTES + Abi.SGE_LENGTH);
    }
    return length;
  }

  public void setImmediate(int value) {
    memory.putInt(last() + Abi.SEND_WR_IMMEDIATE, value);
  }

  /** Names the key that the last request invalidates. */
  public void setInvalidatedKey(int key) {
    memory.putInt(last() + Abi.SEND_WR_INVALIDATE_KEY, key);
  }

  /** Names the peer's memory that the last request reads or writes. */
  public void setRemote(long address, int key) {
    memory.putLong(last() + Abi.SEND_WR_REMOTE_ADDRESS, address);
    memory.putInt(last() + Abi.SEND_WR_REMOTE_KEY, key);
  }

  /** Names where the last request, a datagram, goes. */
  public void setDestination(Verbs.Destination to) throws IOException {
    memory.putLong(last() + Abi.SEND_WR_UD_HANDLE, to.handle());
    memory.putInt(last() + Abi.SEND_WR_UD_QP_NUM, to.queuePair());
    memory.putInt(last() + Abi.SEND_WR_UD_QKEY, to.queueKey());
  }

  /** Names the window that the last request binds, and what it then shows. */
  public void setBinding(
      Verbs.Window window, int key, Verbs.Region region, long address, int length, int access) {
    memory.putLong(last() + Abi.SEND_WR_BIND_WINDOW, window.pointer());
    memory.putInt(last() + Abi.SEND_WR_BIND_KEY, key);
    memory.putLong(last() + Abi.SEND_WR_BIND_REGION, region.pointer());
    memory.putLong(last() + Abi.SEND_WR_BIND_ADDRESS, address);
    memory.putLong(last() + Abi.SEND_WR_BIND_LENGTH, length);
    memory.putInt(last() + Abi.SEND_WR_BIND_ACCESS, access);
  }

  /** Adds bytes of its own to an inline request, and returns where in {@link #spare} they go. */
  public int addSparePiece(int length) {
    int at = last() + SPARE + Objects.checkFromIndexSize(spareUsed, length, MAX_INLINE_BYTES);
    spareUsed += length;
    addPiece(address() + at, length, 0);
    return at;
  }

  public ByteBuffer spare() {
    return memory;
  }

  public void addFlag(int flag) {
    memory.putInt(last() + Abi.SEND_WR_FLAGS, memory.getInt(last() + Abi.SEND_WR_FLAGS) | flag);
  }

  private int last() {
    return (count - 1) * STRIDE;
  }
}
