package org.cuttle.tcp;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.cuttle.transport.Pieces;

/**
 * The first bytes from a dialler: a magic number and a hint of which of the acceptor's workers
 * should own the link.
 */
final class Preface {
  static final int BYTES = 8;

  private static final byte[] MAGIC = {(byte) 0xC0, 'C', 'T', 'L'};

  private Preface() {}

  /** Builds one at the start of a direct, little-endian buffer. */
  static Pieces encode(int workerHint, ByteBuffer scratch) {
    Pieces pieces = new Pieces();
    pieces.add(scratch, MemorySegment.ofBuffer(scratch.clear()).address(), 0, BYTES, false);
    scratch.put(0, MAGIC).putInt(MAGIC.length, workerHint);
    return pieces;
  }

  static ByteBuffer allocate() {
    return ByteBuffer.allocate(BYTES).order(LITTLE_ENDIAN);
  }

  /** Returns whether the bytes read so far could be the start of a preface. */
  static boolean isPlausible(ByteBuffer read) {
    int length = Math.min(read.position(), MAGIC.length);
    return read.slice(0, length).equals(ByteBuffer.wrap(MAGIC, 0, length));
  }

  static int workerHint(ByteBuffer read) {
    return read.getInt(MAGIC.length);
  }
}
