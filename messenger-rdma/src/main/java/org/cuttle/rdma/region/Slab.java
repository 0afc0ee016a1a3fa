package org.cuttle.rdma.region;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;

/** Receive buffers of one size, which lie in one registered range of memory. */
public final class Slab {
  public final ByteBuffer view;
  public final MemorySegment memory;
  public final long base;
  public final int localKey;
  public final int bufferBytes;

  private final long[] addresses;
  private final int shift;
  private final Runnable release;

  Slab(ByteBuffer view, int localKey, int bufferBytes, long[] addresses, Runnable release) {
    this.view = view;
    this.memory = MemorySegment.ofBuffer(view);
    this.base = memory.address();
    this.localKey = localKey;
    this.bufferBytes = bufferBytes;
    this.shift = Integer.numberOfTrailingZeros(bufferBytes);
    this.addresses = addresses;
    this.release = release;
  }

  public int buffers() {
    return addresses.length;
  }

  public long address(int buffer) {
    return addresses[buffer];
  }

  /** Returns how many buffers would fit in the range. Some of those may be another slab's. */
  public int positions() {
    return view.capacity() >> shift;
  }

  public int positionOf(long address) {
    return (int) (address - base) >> shift;
  }

  /** No queue has any of its buffers now. */
  public void release() {
    release.run();
  }
}
