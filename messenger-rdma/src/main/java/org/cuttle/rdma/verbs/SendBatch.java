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

  /** A bit for each request that is signalled. */
  private int signalled;

  // The fields of the last request. Reading these back from native memory would cost more than
  // keeping them.
  private int at;
  private int flags;
  private int pieces;
  private long pieceEnd;
  private int pieceLength;
  private int pieceKey;
  private int spareUsed;

  public SendBatch() {
    super(CAPACITY * STRIDE);
    for (int each = 0; each < CAPACITY * STRIDE; each += STRIDE) {
      memory.putLong(each + Abi.SEND_WR_SG_LIST, address() + each + Abi.SEND_WR_BYTES);
    }
  }

  public int count() {
    return count;
  }

  /** Returns the place in the chain of the request at {@code requestAddress}. */
  public int indexOf(long requestAddress) {
    return Math.clamp((requestAddress - address()) / STRIDE, 0, count);
  }

  /** Unlinks the requests, so that each ends the chain until another is added behind it. */
  public void clear() {
    while (count > 1) {
      memory.putLong((--count - 1) * STRIDE + Abi.SEND_WR_NEXT, 0);
    }
    count = 0;
    signalled = 0;
  }

  /** Starts a request with no bytes. */
  public void add(long id, int opcode) {
    at = count * STRIDE;
    memory.putLong(at + Abi.SEND_WR_ID, id);
    if (count > 0) {
      memory.putLong(at - STRIDE + Abi.SEND_WR_NEXT, address() + at);
    }
    putPair(at + Abi.SEND_WR_NUM_SGE, 0, opcode);
    putPair(at + Abi.SEND_WR_FLAGS, 0, 0); // Soft-RoCE refuses a binding with any immediate data.
    count++;
    flags = 0;
    pieces = 0;
    spareUsed = 0;
  }

  /** Adds bytes to the last request. They extend its last piece if they follow that directly. */
  public void addPiece(long address, int length, int localKey) {
    if (pieces > 0 && pieceEnd == address && pieceKey == localKey) {
      pieceLength += length;
      memory.putInt(pieceAt(pieces - 1) + Abi.SGE_LENGTH, pieceLength);
    } else {
      int next = pieceAt(Objects.checkIndex(pieces, MAX_PIECES));
      memory.putLong(next + Abi.SGE_ADDRESS, address);
      putPair(next + Abi.SGE_LENGTH, length, localKey);
      memory.putInt(at + Abi.SEND_WR_NUM_SGE, ++pieces);
      pieceLength = length;
      pieceKey = localKey;
    }
    pieceEnd = address + length;
  }

  public boolean isSignalled(int index) {
    return (signalled >>> index & 1) != 0;
  }

  public int signalledCount() {
    return Integer.bitCount(signalled);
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
    memory.putInt(at + Abi.SEND_WR_IMMEDIATE, value);
  }

  /** Names the key that the last request invalidates. */
  public void setInvalidatedKey(int key) {
    memory.putInt(at + Abi.SEND_WR_INVALIDATE_KEY, key);
  }

  /** Names the peer's memory that the last request reads or writes. */
  public void setRemote(long address, int key) {
    memory.putLong(at + Abi.SEND_WR_REMOTE_ADDRESS, address);
    memory.putInt(at + Abi.SEND_WR_REMOTE_KEY, key);
  }

  /** Names where the last request, a datagram, goes. */
  public void setDestination(Verbs.Destination to) throws IOException {
    memory.putLong(at + Abi.SEND_WR_UD_HANDLE, to.handle());
    memory.putInt(at + Abi.SEND_WR_UD_QP_NUM, to.queuePair());
    memory.putInt(at + Abi.SEND_WR_UD_QKEY, to.queueKey());
  }

  /**
   * Names the memory window that the last request binds, and the memory that is then exposed
   * through it.
   */
  public void setBinding(
      Verbs.MemoryWindow memoryWindow,
      int key,
      Verbs.Region region,
      long address,
      long length,
      int access) {
    memory.putLong(at + Abi.SEND_WR_BIND_MEMORY_WINDOW, memoryWindow.pointer());
    memory.putInt(at + Abi.SEND_WR_BIND_KEY, key);
    memory.putLong(at + Abi.SEND_WR_BIND_REGION, region.pointer());
    memory.putLong(at + Abi.SEND_WR_BIND_ADDRESS, address);
    memory.putLong(at + Abi.SEND_WR_BIND_LENGTH, length);
    memory.putInt(at + Abi.SEND_WR_BIND_ACCESS, access);
  }

  /** Adds bytes of its own to an inline request, and returns where in {@link #spare} they go. */
  public int addSparePiece(int length) {
    int spareAt = at + SPARE + Objects.checkFromIndexSize(spareUsed, length, MAX_INLINE_BYTES);
    spareUsed += length;
    addPiece(address() + spareAt, length, 0);
    return spareAt;
  }

  public ByteBuffer spare() {
    return memory;
  }

  public void addFlag(int flag) {
    flags |= flag;
    memory.putInt(at + Abi.SEND_WR_FLAGS, flags);
    if (flag == Abi.IBV_SEND_SIGNALED) {
      signalled |= 1 << (count - 1);
    }
  }

  private int pieceAt(int piece) {
    return at + Abi.SEND_WR_BYTES + piece * Abi.SGE_BYTES;
  }
}
