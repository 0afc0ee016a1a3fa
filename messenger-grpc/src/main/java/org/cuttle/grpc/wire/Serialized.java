package org.cuttle.grpc.wire;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.zip.CRC32C;
import org.cuttle.DataBuffer;
import org.cuttle.Envelope;
import org.cuttle.Messenger;
import org.jspecify.annotations.Nullable;

/**
 * The bytes of one message that is to be sent. A marshaller writes them straight into as many of
 * the messenger's buffers as they need, and the send then shares those buffers instead of copying
 * them. One thread at a time may use it, and its last owner must {@link #free} it.
 */
public final class Serialized extends OutputStream {
  /** A smaller message lies in an array, which costs less than taking a buffer from the pool. */
  public static final int MIN_POOLED_BYTES = 8 * 1024;

  private static final int MIN_BUFFER_BYTES = 64 * 1024;
  private static final int MAX_GUESSED_BYTES = 4 << 20;

  /** The checksum is taken in steps of this size, while the bytes are in the cache. */
  private static final int STEP_BYTES = 32 * 1024;

  private final Messenger messenger;
  private final int expectedBytes;
  private final boolean compressed;
  private byte[] array;
  private @Nullable Pooled pooled;
  private int length;

  /** Makes an empty one. It grows if {@code expectedBytes} proves too few. */
  public Serialized(Messenger messenger, int expectedBytes, boolean compressed) {
    this.messenger = messenger;
    this.expectedBytes = expectedBytes;
    this.compressed = compressed;
    this.array = new byte[expectedBytes < MIN_POOLED_BYTES ? expectedBytes : 0];
  }

  /**
   * Reads the whole of a message of the expected size, which must be a small one. For protobuf that
   * is quicker than having it written.
   */
  public void readFrom(InputStream message) throws IOException {
    length = message.readNBytes(array, 0, array.length);
    if (message.read() >= 0) {
      throw new IOException("The marshaller promised " + length + " bytes, and has more");
    }
  }

  public int length() {
    return length;
  }

  @Override
  public void write(int value) throws IOException {
    write(new byte[] {(byte) value}, 0, 1);
  }

  @Override
  public void write(byte[] bytes, int offset, int count) throws IOException {
    Objects.checkFromIndexSize(offset, count, bytes.length);
    if (count > Integer.MAX_VALUE - length) {
      throw new IOException("The message is larger than 2 GiB");
    }
    int needed = length + count;
    if (pooled == null && Math.max(needed, expectedBytes) < MIN_POOLED_BYTES) {
      array = needed <= array.length ? array : Arrays.copyOf(array, 2 * needed);
      System.arraycopy(bytes, offset, array, length, count);
    } else {
      if (pooled == null) {
        pooled = new Pooled();
        pooled.write(array, 0, length);
      }
      requireNonNull(pooled).write(bytes, offset, count);
    }
    length = needed;
  }

  public void free() {
    if (pooled != null) {
      pooled.buffers.forEach(DataBuffer::close);
      pooled = null;
    }
  }

  boolean isCompressed() {
    return compressed;
  }

  /** Returns the memory that it takes. */
  int capacity() {
    return pooled == null ? array.length : Math.clamp(pooled.capacity, 0, Integer.MAX_VALUE);
  }

  /** The rest of the last buffer holds other messages' bytes, which must not leave. */
  void putIn(Envelope envelope) {
    if (pooled == null) {
      envelope.data(array, 0, length);
      return;
    }
    int left = length;
    for (DataBuffer buffer : pooled.buffers) {
      int used = Math.min(left, buffer.length());
      var _ = left == length ? envelope.share(buffer, 0, used) : envelope.append(buffer, 0, used);
      left -= used;
    }
    envelope.checksum((int) pooled.crc.getValue());
  }

  private final class Pooled {
    final List<DataBuffer> buffers = new ArrayList<>(1);
    final CRC32C crc = new CRC32C();
    long capacity;
    private ByteBuffer room = ByteBuffer.allocate(0);

    void write(byte[] bytes, int offset, int count) {
      for (int done = 0, step; done < count; done += step) {
        if (!room.hasRemaining()) {
          grow();
        }
        step = Math.min(Math.min(STEP_BYTES, room.remaining()), count - done);
        room.put(bytes, offset + done, step);
        crc.update(bytes, offset + done, step);
      }
    }

    private void grow() {
      DataBuffer buffer =
          messenger.allocate(
              capacity == 0 && expectedBytes >= MIN_POOLED_BYTES
                  ? expectedBytes
                  : Math.clamp(capacity / 2, MIN_BUFFER_BYTES, MAX_GUESSED_BYTES));
      buffers.add(buffer);
      capacity += buffer.length();
      room = buffer.asByteBuffer();
    }
  }
}
