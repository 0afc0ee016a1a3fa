package org.cuttle.transport;

import java.nio.ByteBuffer;

/** Buffers that a transport has for its own use, from {@link DriverHost#allocate}. */
public interface TransportMemory {
  /** Returns a direct, little-endian buffer of the size that was asked for. */
  ByteBuffer bytes();

  /** Gives it back. Any thread may call it, once. */
  void free();
}
