package org.cuttle.internal.buffer;

import java.io.EOFException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;

/** A place in a file, from which a message's data is read when it is sent. */
record FileRange(FileChannel file, long position) {
  void read(ByteBuffer target) {
    try {
      while (target.hasRemaining()) {
        if (file.read(target, position + target.position()) < 0) {
          throw new EOFException("it ends before byte " + (position + target.limit()));
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException("Cannot send a range of a file: " + e, e);
    }
  }
}
