package org.cuttle.grpc.wire;

import java.io.OutputStream;
import java.nio.ByteBuffer;

/** Writes into a buffer, and throws if that is too short. */
final class BufferStream extends OutputStream {
  private final ByteBuffer target;

  BufferStream(ByteBuffer target) {
    this.target = target;
  }

  @Override
  public void write(int value) {
    target.put((byte) value);
  }

  @Override
  public void write(byte[] bytes, int offset, int length) {
    target.put(bytes, offset, length);
  }
}
