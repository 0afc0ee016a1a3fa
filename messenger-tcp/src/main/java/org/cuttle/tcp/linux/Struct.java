package org.cuttle.tcp.linux;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** Native memory for one argument of system calls, which is used again and again. */
record Struct(ByteBuffer bytes, long address) {
  static Struct allocate(int size) {
    ByteBuffer bytes = ByteBuffer.allocateDirect(size).order(ByteOrder.nativeOrder());
    return new Struct(bytes, MemorySegment.ofBuffer(bytes).address());
  }
}
