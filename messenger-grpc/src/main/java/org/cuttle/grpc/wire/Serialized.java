package org.cuttle.grpc.wire;

import io.grpc.Drainable;
import io.grpc.KnownLength;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import org.cuttle.DataBuffer;
import org.cuttle.Envelope;
import org.cuttle.Messenger;

/** The bytes of one message that is to be sent. Its owner must close it. */
public sealed interface Serialized extends AutoCloseable {
  /**
   * A smaller message goes through an array, which costs less than taking a buffer from the pool.
   */
  int MIN_POOLED_BYTES = 8 * 1024;

  int length();

  boolean compressed();

  void putIn(Envelope envelope);

  @Override
  void close();

  /**
   * Writes a message straight into one of the messenger's buffers, if its marshaller knows its
   * length.
   */
  static Serialized of(InputStream message, Messenger messenger) throws IOException {
    if (!(message instanceof KnownLength)) {
      return new OnHeap(message.readAllBytes(), false);
    }
    int length = message.available();
    if (length < MIN_POOLED_BYTES) {
      byte[] bytes = new byte[length];
      checkLength(message.readNBytes(bytes, 0, length), length);
      return new OnHeap(bytes, false);
    }
    DataBuffer buffer = messenger.allocate(length);
    try {
      ByteBuffer target = buffer.asByteBuffer();
      BufferStream out = new BufferStream(target);
      var _ = drain(message, out);
      checkLength(target.position(), length);
      return new Pooled(buffer, out.checksum());
    } catch (Throwable e) {
      buffer.close();
      throw e;
    }
  }

  /** Returns how many bytes it wrote. */
  static long drain(InputStream message, OutputStream out) throws IOException {
    return message instanceof Drainable drainable
        ? drainable.drainTo(out)
        : message.transferTo(out);
  }

  /** The rest of a pooled buffer holds other messages' bytes, which must not leave. */
  private static void checkLength(long written, int promised) throws IOException {
    if (written != promised) {
      throw new IOException("The marshaller promised " + promised + " bytes, and wrote " + written);
    }
  }

  /** In an array. */
  @SuppressWarnings("ArrayRecordComponent") // It is never compared.
  record OnHeap(byte[] bytes, boolean compressed) implements Serialized {
    @Override
    public int length() {
      return bytes.length;
    }

    @Override
    public void putIn(Envelope envelope) {
      envelope.data(bytes);
    }

    @Override
    public void close() {}
  }

  /** In a buffer that the send shares. */
  record Pooled(DataBuffer buffer, int checksum) implements Serialized {
    @Override
    public int length() {
      return buffer.length();
    }

    @Override
    public boolean compressed() {
      return false;
    }

    @Override
    public void putIn(Envelope envelope) {
      envelope.share(buffer).checksum(checksum);
    }

    @Override
    public void close() {
      buffer.close();
    }
  }
}
