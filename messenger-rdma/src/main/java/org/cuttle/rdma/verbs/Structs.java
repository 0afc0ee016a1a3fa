package org.cuttle.rdma.verbs;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** An array of C structs in native memory that never moves. Only one worker may use it. */
public abstract sealed class Structs permits SendBatch, ReceiveBatch, Completions {
  final ByteBuffer memory;
  private final long address;

  Structs(int bytes) {
    memory = ByteBuffer.allocateDirect(bytes).order(ByteOrder.nativeOrder());
    address = MemorySegment.ofBuffer(memory).address();
  }

  /** Returns the address of the first struct. */
  public final long address() {
    return address;
  }

  /** Writes two adjacent fields of four bytes with one store. Cuttle's hosts are little-endian. */
  final void putPair(int at, int first, int second) {
    memory.putLong(at, (long) second << Integer.SIZE | Integer.toUnsignedLong(first));
  }
}
