package org.cuttle.grpc.wire;

import io.grpc.Detachable;
import io.grpc.HasByteBuffer;
import io.grpc.KnownLength;
import java.io.InputStream;
import java.nio.ByteBuffer;
import org.cuttle.RetainedMessage;
import org.jspecify.annotations.Nullable;

/**
 * The input stream from which gRPC's marshaller reads a received message, straight from the memory
 * in which it arrived. A zero-copy marshaller takes the buffer itself, and calls {@link #detach} to
 * keep the buffer valid after this stream is closed. One thread at a time may use it.
 */
public final class PayloadStream extends InputStream
    implements KnownLength, HasByteBuffer, Detachable {
  private static final ByteBuffer EMPTY = ByteBuffer.allocate(0);

  private @Nullable RetainedMessage holder;
  private ByteBuffer unread;
  private int mark;

  /** Takes over a message. */
  public PayloadStream(RetainedMessage holder) {
    this(holder, holder.data().asByteBuffer());
  }

  private PayloadStream(@Nullable RetainedMessage holder, ByteBuffer unread) {
    this.holder = holder;
    this.unread = unread;
  }

  @Override
  public int available() {
    return unread.remaining();
  }

  @Override
  public int read() {
    return unread.hasRemaining() ? Byte.toUnsignedInt(unread.get()) : -1;
  }

  @Override
  public int read(byte[] target, int offset, int length) {
    int count = Math.min(length, unread.remaining());
    unread.get(target, offset, count);
    return count == 0 && length > 0 ? -1 : count;
  }

  @Override
  public long skip(long bytes) {
    int count = Math.clamp(bytes, 0, unread.remaining());
    unread.position(unread.position() + count);
    return count;
  }

  @Override
  public boolean markSupported() {
    return true;
  }

  @Override
  public void mark(int readLimit) {
    mark = unread.position();
  }

  @Override
  public void reset() {
    unread.position(Math.min(mark, unread.limit()));
  }

  @Override
  public boolean byteBufferSupported() {
    return true;
  }

  @Override
  public @Nullable ByteBuffer getByteBuffer() {
    return unread.hasRemaining() ? unread.slice() : null;
  }

  @Override
  public InputStream detach() {
    PayloadStream detached = new PayloadStream(holder, unread);
    detached.mark = mark;
    holder = null;
    unread = EMPTY;
    return detached;
  }

  @Override
  public void close() {
    unread = EMPTY;
    if (holder != null) {
      holder.close();
      holder = null;
    }
  }
}
