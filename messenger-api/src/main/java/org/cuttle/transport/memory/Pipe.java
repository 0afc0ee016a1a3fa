package org.cuttle.transport.memory;

import java.nio.ByteBuffer;
import org.cuttle.transport.Pieces;

/**
 * One direction of an in-memory link: a bounded run of bytes between two workers. Any thread may
 * call it.
 */
final class Pipe {
  private final ByteBuffer bytes;
  private boolean closed;

  Pipe(int capacity) {
    bytes = ByteBuffer.allocate(capacity);
  }

  /**
   * Consumes as many bytes as fit. A closed pipe consumes and discards everything, just as a socket
   * accepts writes until it learns that its peer has closed.
   */
  synchronized void write(Pieces pieces) {
    while (pieces.count() > 0 && (closed || bytes.hasRemaining())) {
      int length = closed ? pieces.length(0) : Math.min(pieces.length(0), bytes.remaining());
      if (!closed) {
        bytes.put(pieces.select(0).limit(pieces.offset(0) + length));
      }
      pieces.consume(length);
    }
  }

  /**
   * Returns how many bytes were put at the start of {@code target}, or -1 if the pipe is closed and
   * empty.
   */
  synchronized int read(ByteBuffer target) {
    int length = Math.min(bytes.position(), target.capacity());
    target.clear().put(0, bytes, 0, length);
    bytes.flip().position(length).compact();
    return length == 0 && closed ? -1 : length;
  }

  synchronized void close() {
    closed = true;
  }
}
