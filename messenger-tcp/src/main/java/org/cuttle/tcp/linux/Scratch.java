package org.cuttle.tcp.linux;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.cuttle.transport.Pieces;
import org.jspecify.annotations.Nullable;

/**
 * Native memory for the arguments of socket calls, which all of one worker's sockets reuse. Only
 * that worker may use it.
 */
final class Scratch {
  private static final int MSGHDR_IOV = 16;
  private static final int MSGHDR_IOVLEN = 24;

  final MemorySegment errno = Libc.newErrno();
  final Sockaddr sockaddr = new Sockaddr();

  /** Where a datagram goes. */
  final Sockaddr destination = new Sockaddr();

  /** The value of a socket option. */
  final Struct option = Struct.allocate(Abi.SIZEOF_IPV6_MREQ);

  private final Struct iovecs = Struct.allocate(Pieces.CAPACITY * Abi.SIZEOF_IOVEC);
  private final Struct msghdr = Struct.allocate(Abi.SIZEOF_MSGHDR);
  private @Nullable ByteBuffer lastBuffer;
  private long lastBase;

  /**
   * Returns the address of a direct buffer's position. That is always the worker's one read buffer,
   * so its base is remembered.
   */
  @SuppressWarnings("ReferenceEquality")
  long addressOf(ByteBuffer buffer) {
    if (buffer != lastBuffer) {
      lastBase = MemorySegment.ofBuffer(buffer).address() - buffer.position();
      lastBuffer = buffer;
    }
    return lastBase + buffer.position();
  }

  void setIovec(int index, long address, int length) {
    iovecs
        .bytes()
        .putLong(index * Abi.SIZEOF_IOVEC, address)
        .putLong(index * Abi.SIZEOF_IOVEC + Long.BYTES, length);
  }

  long msghdrOf(Pieces pieces) {
    for (int i = 0; i < pieces.count(); i++) {
      setIovec(i, pieces.address(i), pieces.length(i));
    }
    return msghdr(pieces.count());
  }

  /** Returns the address of a {@code msghdr} with the first so many iovecs. */
  long msghdr(int count) {
    msghdr.bytes().putLong(MSGHDR_IOV, iovecs.address()).putLong(MSGHDR_IOVLEN, count);
    return msghdr.address();
  }
}
