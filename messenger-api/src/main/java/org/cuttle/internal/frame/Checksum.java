package org.cuttle.internal.frame;

import java.nio.ByteBuffer;
import java.util.zip.CRC32C;

/** Computes CRC32C without garbage. Only one worker may use it. */
public final class Checksum {
  private final CRC32C crc = new CRC32C();

  /** Returns the checksum of a range of {@code view}, whose position and limit it resets. */
  public int of(ByteBuffer view, int offset, int length) {
    if (length == 0) {
      return 0;
    }
    crc.reset();
    return extend(crc, view, offset, length);
  }

  /** Feeds a range of {@code view} to {@code running}, and returns the checksum so far. */
  public static int extend(CRC32C running, ByteBuffer view, int offset, int length) {
    running.update(view.limit(offset + length).position(offset));
    view.clear();
    return (int) running.getValue();
  }
}
