package org.cuttle.grpc.wire;

import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.zip.CRC32C;

/**
 * Writes into a buffer, and throws if that is too short. It takes the checksum on the way, while
 * the bytes are in the cache.
 */
final class BufferStream extends OutputStream {
  private static final int STEP_BYTES = 32 * 1024;

  private final ByteBuffer target;
  private final CRC32C crc = new CRC32C();

  BufferStream(ByteBuffer target) {
    this.target = target;
  }

  int checksum() {
    return (int) crc.getValue();
  }

  @Override
  public void write(int value) {
    target.put((byte) value);
    crc.update(value);
  }

  @Override
  public void write(byte[] bytes, int offset, int length) {
    for (int done = 0; done < length; done += STEP_BYTES) {
      int step = Math.min(STEP_BYTES, length - done);
      target.put(bytes, offset + done, step);
      crc.update(bytes, offset + done, step);
    }
  }
}
