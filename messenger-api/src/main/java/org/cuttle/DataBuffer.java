package org.cuttle;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;

/**
 * Off-heap memory for one message's data. It comes from {@link Messenger#allocate} or {@link
 * RegisteredMemory#slice}, and an RDMA device then reaches it with no copy. It can also be the
 * application's own memory, from {@link Messenger#wrap(ByteBuffer, Runnable)}, or a list of other
 * buffers, from {@link Messenger#concat}. Send it with {@link Envelope#share}, or have data land in
 * it through a {@link Placement} or a request.
 *
 * <p>Any thread may use it, and its owner must close it once. Each message that uses it has a
 * reference of its own, so it may be closed as soon as it is sent.
 */
public interface DataBuffer extends AutoCloseable {
  /** Returns the number of bytes. */
  int length();

  /**
   * Returns a new little-endian view of the bytes, with no copy. Do not use the view after {@link
   * #close}: it then shows other bytes, or throws.
   *
   * @throws IllegalStateException if the buffer has several parts
   */
  ByteBuffer asByteBuffer();

  /** As {@link #asByteBuffer}, but the view is a segment. */
  MemorySegment asSegment();

  /** Drops this reference. Closing it twice throws {@link IllegalStateException}. */
  @Override
  void close();
}
